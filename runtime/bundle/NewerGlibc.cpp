// Debian's static libraries were built for glibc 2.36. These are the few things that they need and 2.28
// lacks.
#include <bit>
#include <cstdlib>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <span>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// The system's headers would make these visible, so they get their names only in the assembly.
#define SLUICE_SYMBOL(name) __asm__(#name)

/// Never claiming so is always right.
char isSingleThreaded SLUICE_SYMBOL(__libc_single_threaded) = 0;

int describePath(const char *path, struct stat *status) SLUICE_SYMBOL(stat);
int describeFile(int file, struct stat *status) SLUICE_SYMBOL(fstat64);
uint32_t drawWord() SLUICE_SYMBOL(arc4random);
int findObject(void *address, dl_find_object *found) SLUICE_SYMBOL(_dl_find_object);

int describePath(const char *path, struct stat *status) {
  return static_cast<int>(syscall(SYS_newfstatat, AT_FDCWD, path, status, 0));
}

int describeFile(int file, struct stat *status) { return static_cast<int>(syscall(SYS_fstat, file, status)); }

uint32_t drawWord() {
  uint32_t word = 0;
  if (getentropy(&word, sizeof word) != 0)
    std::abort();
  return word;
}

/// The unwinder wants only the tables of the object that holds the address.
int findObject(void *address, dl_find_object *found) {
  *found = {.dlfo_map_start = address};
  auto visit = [](dl_phdr_info *object, size_t, void *argument) -> int {
    auto &wanted = *static_cast<dl_find_object *>(argument);
    bool holds = false;
    for (const Elf64_Phdr &segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      holds |= segment.p_type == PT_LOAD &&
               reinterpret_cast<uintptr_t>(wanted.dlfo_map_start) - start < segment.p_memsz;
      if (segment.p_type == PT_GNU_EH_FRAME)
        wanted.dlfo_eh_frame = std::bit_cast<void *>(start);
    }
    wanted.dlfo_eh_frame = holds ? wanted.dlfo_eh_frame : nullptr;
    return holds ? 1 : 0;
  };
  return dl_iterate_phdr(visit, found) != 0 ? 0 : -1;
}
