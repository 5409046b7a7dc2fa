#include "runtime/formats/arrays/WholeFiles.h"

#include "runtime/base/Files.h"

#include <atomic>
#include <cerrno>
#include <cstring>
#include <unistd.h>
#include <utility>

namespace sluice::runtime {

Result<std::string> readWholeFile(const std::string &path) {
  FILE *file = std::fopen(path.c_str(), "rb");
  std::string content;
  char block[1 << 16];
  while (file && !std::feof(file) && !std::ferror(file))
    content.append(block, std::fread(block, 1, sizeof block, file));
  int error = !file || std::ferror(file) ? errno : 0;
  if (file)
    std::fclose(file);
  if (error != 0)
    return Problem{"cannot read " + path + ": " + std::strerror(error)};
  return content;
}

/// Room for the log, and for another file from each of several threads.
static constinit std::atomic<const char *> temporaries[8] = {};

static void replaceTemporary(const char *old, const char *name) {
  for (std::atomic<const char *> &slot : temporaries)
    if (const char *expected = old; slot.compare_exchange_strong(expected, name))
      return;
}

void OutputFile::removeAllTemporaries() {
  for (const char *name : temporaries)
    if (name)
      unlink(name);
}

OutputFile::OutputFile(std::string path, Mode mode) : path(std::move(path)) {
  Path given("%s", this->path.c_str());
  if (this->path == "/dev/stdout") {
    // Opening it by name would give it a second place in a file that it has been sent to.
    file = fdopen(dup(STDOUT_FILENO), "wb");
  } else if (mode == Appends || given.isSpecial()) {
    file = std::fopen(given.text(), "ab");
  } else {
    target = given.followLinks().text();
    temporary = target + ".tmp" + std::to_string(getpid());
    replaceTemporary(nullptr, temporary.c_str());
    // A killed process with the same number may have left one.
    unlink(temporary.c_str());
    file = std::fopen(temporary.c_str(), "wbx");
  }
  check(file != nullptr);
}

OutputFile::~OutputFile() {
  if (file)
    std::fclose(file);
  if (temporary.empty())
    return;
  unlink(temporary.c_str());
  forgetTemporary();
}

void OutputFile::forgetTemporary() {
  replaceTemporary(temporary.c_str(), nullptr);
  temporary.clear();
}

void OutputFile::check(bool succeeded) {
  if (!succeeded && !problem)
    problem = Problem{"cannot write " + path + ": " + std::strerror(errno)};
}

void OutputFile::write(std::string_view bytes) {
  if (file && !bytes.empty())
    check(std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size());
}

Outcome OutputFile::publish() {
  if (file)
    check(std::fflush(file) == 0);
  if (problem || temporary.empty())
    return problem;
  check(std::rename(temporary.c_str(), target.c_str()) == 0);
  if (!problem)
    forgetTemporary();
  return problem;
}

Outcome OutputFile::commit() {
  if (file)
    check(std::fclose(std::exchange(file, nullptr)) == 0);
  return publish();
}

} // namespace sluice::runtime
