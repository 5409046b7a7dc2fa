#include "runtime/checkpoint/Files.h"

#include "runtime/core/Error.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sluice::runtime {

Path::Path(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(letters, sizeof letters, format, arguments);
  va_end(arguments);
}

std::string_view Path::getName() const {
  const char *slash = std::strrchr(letters, '/');
  return slash ? slash + 1 : letters;
}

Path Path::getFolder() const {
  const char *slash = std::strrchr(letters, '/');
  return slash ? Path("%.*s", slash == letters ? 1 : static_cast<int>(slash - letters), letters) : Path(".");
}

// The functions of the `stat` family are newer than glibc 2.28, so these make the system calls.
bool Path::isFile() const {
  struct stat facts = {};
  return syscall(SYS_stat, letters, &facts) == 0 && S_ISREG(facts.st_mode);
}

bool Path::isSpecial() const {
  struct stat facts = {};
  return syscall(SYS_lstat, letters, &facts) == 0 && !S_ISREG(facts.st_mode);
}

bool Path::isSameFile(const Path &other) const {
  struct stat own = {};
  struct stat others = {};
  return syscall(SYS_stat, letters, &own) == 0 && syscall(SYS_stat, other.letters, &others) == 0 &&
         S_ISREG(own.st_mode) && own.st_dev == others.st_dev && own.st_ino == others.st_ino;
}

sluice_status failOnFile(const char *verb, const Path &path) {
  int error = errno;
  sluice_status status = SLUICE_FAILED_PRECONDITION;
  if (error == ENOENT)
    status = SLUICE_NOT_FOUND;
  else if (error == EACCES || error == EPERM || error == EROFS)
    status = SLUICE_PERMISSION_DENIED;
  else if (error == ENOSPC || error == EDQUOT || error == EFBIG || error == ENOMEM)
    status = SLUICE_RESOURCE_EXHAUSTED;
  return fail(status, "cannot %s %s: %s", verb, path.text(), std::strerror(error));
}

sluice_status mapFile(const Path &path, std::string_view &content) {
  content = {};
  int descriptor = open(path.text(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat facts = {};
  void *memory = MAP_FAILED;
  if (descriptor >= 0 && syscall(SYS_fstat, descriptor, &facts) == 0)
    memory =
        facts.st_size == 0 ? nullptr : mmap(nullptr, facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  sluice_status status = memory == MAP_FAILED ? failOnFile("read", path) : SLUICE_OK;
  if (descriptor >= 0)
    close(descriptor);
  if (status == SLUICE_OK)
    content = {static_cast<const char *>(memory), static_cast<size_t>(facts.st_size)};
  return status;
}

void unmapFile(std::string_view content) {
  if (!content.empty())
    munmap(const_cast<char *>(content.data()), content.size());
}

void makeFolders(const Path &folder) {
  const char *text = folder.text();
  for (const char *slash = std::strchr(text, '/'); slash; slash = std::strchr(slash + 1, '/'))
    mkdir(Path("%.*s", static_cast<int>(slash - text), text).text(), 0777);
  mkdir(text, 0777);
}

NewFile::NewFile(const Path &target)
    : target(target), temporary("%s.tmp%ld", target.text(), syscall(SYS_gettid)),
      descriptor(open(temporary.text(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666)) {
  if (descriptor < 0)
    error = errno;
}

NewFile::~NewFile() {
  if (descriptor < 0)
    return;
  close(descriptor);
  unlink(temporary.text());
}

void NewFile::write(std::string_view bytes) {
  while (!bytes.empty() && error == 0) {
    ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0)
      bytes.remove_prefix(written);
    else if (errno != EINTR)
      error = errno;
  }
}

sluice_status NewFile::commit() {
  errno = error;
  if (error != 0 || fsync(descriptor) != 0 || std::rename(temporary.text(), target.text()) != 0)
    return failOnFile("write", target);
  // A later rename must not reach the disk before this one.
  if (int folder = open(target.getFolder().text(), O_RDONLY | O_CLOEXEC); folder >= 0) {
    fsync(folder);
    close(folder);
  }
  return SLUICE_OK;
}

} // namespace sluice::runtime
