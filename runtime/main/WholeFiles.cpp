#include "runtime/main/WholeFiles.h"

#include "runtime/checkpoint/Files.h"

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

OutputFile::OutputFile(std::string target) : path(std::move(target)) {
  // Opening the standard output by name would empty a file that it has been sent to.
  if (path == "/dev/stdout") {
    file = fdopen(dup(STDOUT_FILENO), "wb");
    check(file != nullptr);
    return;
  }
  // Renaming over a device, a pipe or a link would replace it.
  if (!Path("%s", path.c_str()).isSpecial())
    temporary = path + ".tmp" + std::to_string(getpid());
  file = temporary.empty() ? std::fopen(path.c_str(), "wb") : std::fopen(temporary.c_str(), "wbx");
  check(file != nullptr);
}

OutputFile::~OutputFile() {
  if (file)
    std::fclose(file);
  if (!temporary.empty())
    unlink(temporary.c_str());
}

void OutputFile::check(bool succeeded) {
  if (!succeeded && !problem)
    problem = Problem{"cannot write " + path + ": " + std::strerror(errno)};
}

void OutputFile::write(std::string_view bytes) {
  if (file && !bytes.empty())
    check(std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size());
}

Outcome OutputFile::commit() {
  if (file)
    check(std::fclose(std::exchange(file, nullptr)) == 0);
  if (!problem && !temporary.empty())
    check(std::rename(temporary.c_str(), path.c_str()) == 0);
  return problem;
}

} // namespace sluice::runtime
