#include "runtime/base/Files.h"

#include "runtime/base/Error.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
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

// The functions of the `stat` family are newer than glibc 2.28, so these make the system calls. What does not
// exist has a mode of 0.
static struct stat examine(const Path &path) {
  struct stat facts = {};
  syscall(SYS_newfstatat, AT_FDCWD, path.text(), &facts, 0);
  return facts;
}

static struct stat examine(int descriptor) {
  struct stat facts = {};
  syscall(SYS_fstat, descriptor, &facts);
  return facts;
}

static bool areSame(const struct stat &a, const struct stat &b) {
  return a.st_mode != 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool Path::isFile() const { return S_ISREG(examine(*this).st_mode); }

bool Path::isFolder() const { return S_ISDIR(examine(*this).st_mode); }

/// The links there stand for descriptors, as behind /dev/stdout, and their text is no path.
static bool isInProc(const Path &path) {
  struct statfs facts = {};
  return statfs(path.getFolder().text(), &facts) == 0 && facts.f_type == PROC_SUPER_MAGIC;
}

bool Path::isSpecial() const {
  mode_t mode = examine(*this).st_mode;
  return (mode != 0 && !S_ISREG(mode)) || isInProc(followLinks());
}

Path Path::followLinks() const {
  constexpr int kMostLinks = 40;
  Path path = *this;
  for (int count = 0; count < kMostLinks && !isInProc(path); ++count) {
    char target[PATH_MAX + 1] = {};
    if (readlink(path.text(), target, PATH_MAX) < 0)
      break;
    path = *target == '/' ? Path("%s", target) : Path("%s/%s", path.getFolder().text(), target);
  }
  return path;
}

bool Path::isSameFile(const Path &other) const { return isFile() && areSame(examine(*this), examine(other)); }

bool Path::isSameFile(int descriptor) const {
  return isFile() && areSame(examine(*this), examine(descriptor));
}

bool Path::isSamePlace(const Path &other) const {
  if (examine(*this).st_mode != 0)
    return isSameFile(other);
  Path own = followLinks();
  Path others = other.followLinks();
  return own.getName() == others.getName() && areSame(examine(own.getFolder()), examine(others.getFolder()));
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
  if (sluice_status status = approveRead ? approveRead(path) : SLUICE_OK)
    return status;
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

sluice_status checkWritable(const Path &path) {
  if (path.isFolder() || path.getName().empty()) {
    errno = EISDIR;
    return failOnFile("write", path);
  }
  // Opening a pipe would wait for its reader, and closing it would send that away.
  if (path.isSpecial())
    return access(path.text(), W_OK) == 0 ? SLUICE_OK : failOnFile("write", path);
  NewFile probe(path.followLinks());
  probe.write("?");
  return probe.check();
}

FolderLock::FolderLock(const Path &folder) : descriptor(open(folder.text(), O_RDONLY | O_CLOEXEC)) {
  flock(descriptor, LOCK_EX);
}

/// Closing alone would leave it locked for a child that the host has forked meanwhile.
FolderLock::~FolderLock() {
  flock(descriptor, LOCK_UN);
  close(descriptor);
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

sluice_status NewFile::check() const {
  errno = error;
  return error == 0 ? SLUICE_OK : failOnFile("write", target);
}

sluice_status NewFile::commit() {
  if (sluice_status status = check())
    return status;
  if (fsync(descriptor) != 0 || std::rename(temporary.text(), target.text()) != 0)
    return failOnFile("write", target);
  // A later rename must not reach the disk before this one.
  if (int folder = open(target.getFolder().text(), O_RDONLY | O_CLOEXEC); folder >= 0) {
    fsync(folder);
    close(folder);
  }
  return SLUICE_OK;
}

} // namespace sluice::runtime
