#include "runtime/base/GuardedMemory.h"

#include "runtime/base/Memory.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <sys/mman.h>
#include <unistd.h>

namespace sluice::runtime {

static constexpr char kPoison = -1;

/// On Arm it may be 4, 16 or 64 KiB.
static int64_t getPageBytes() { return sysconf(_SC_PAGESIZE); }

/// The size is kept in the word before the memory.
static int64_t countUsableBytes(int64_t bytes) {
  return (alignUp(bytes) + kAlignment + getPageBytes() - 1) / getPageBytes() * getPageBytes();
}

void *allocateGuarded(int64_t bytes) {
  int64_t usable = countUsableBytes(bytes);
  void *mapping = mmap(nullptr, usable + 2 * getPageBytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  char *first = static_cast<char *>(mapping) + getPageBytes();
  if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, usable + 2 * getPageBytes());
    return nullptr;
  }
  char *memory = first + usable - alignUp(bytes);
  std::memcpy(memory - sizeof bytes, &bytes, sizeof bytes);
  return std::memset(memory, kPoison, alignUp(bytes));
}

void releaseGuarded(void *memory) {
  auto *start = static_cast<char *>(memory);
  int64_t bytes = 0;
  std::memcpy(&bytes, start - sizeof bytes, sizeof bytes);
  char *end = start + alignUp(bytes);
  if (std::any_of(start + bytes, end, [](char byte) { return byte != kPoison; })) {
    std::fprintf(stderr, "error: --sanitize address: a write past the end of %" PRId64 " bytes\n", bytes);
    std::abort();
  }
  int64_t usable = countUsableBytes(bytes);
  munmap(end - usable - getPageBytes(), usable + 2 * getPageBytes());
}

} // namespace sluice::runtime
