// The files that an executable reads and writes. They may also be pipes or devices.
#pragma once

#include "runtime/main/Result.h"

#include <cstdio>

namespace sluice::runtime {

Result<std::string> readWholeFile(const std::string &path);

/// It replaces a regular file whole or not at all.
class OutputFile {
public:
  explicit OutputFile(std::string target);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// The first failure so far.
  Outcome getProblem() const { return problem; }
  Outcome commit();

private:
  void check(bool succeeded);

  std::string path;
  /// Empty if `path` is written directly.
  std::string temporary;
  FILE *file = nullptr;
  Outcome problem;
};

} // namespace sluice::runtime
