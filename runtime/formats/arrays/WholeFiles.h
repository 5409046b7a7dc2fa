// The files that an executable reads and writes. They may also be pipes or devices.
#pragma once

#include "runtime/base/Result.h"

#include <cstdint>
#include <cstdio>

namespace sluice::runtime {

Result<std::string> readWholeFile(const std::string &path);

/// It replaces a regular file whole or not at all, also through a link.
class OutputFile {
public:
  enum Mode : uint8_t { Replaces, Appends };

  explicit OutputFile(std::string path, Mode mode = Replaces);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// The first failure so far.
  Outcome getProblem() const { return problem; }
  /// Puts what has been written in the file's place. Later writes add to it there.
  Outcome publish();
  /// Publishes it for the last time.
  Outcome commit();

  /// For the handler of a signal that ends the process.
  static void removeAllTemporaries();

private:
  void check(bool succeeded);
  void forgetTemporary();

  std::string path;
  /// Both are empty while `path` is written directly.
  std::string temporary;
  std::string target;
  FILE *file = nullptr;
  Outcome problem;
};

} // namespace sluice::runtime
