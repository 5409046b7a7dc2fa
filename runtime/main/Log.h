// The table of scalar outputs that `--log` writes, as CSV.
#pragma once

#include "runtime/main/Calls.h"
#include "runtime/main/WholeFiles.h"

namespace sluice::runtime {

/// It has a row for each trip through the calls, and another whenever a call is repeated.
class Log {
public:
  /// `-` is the standard output.
  Log(const std::string &path, std::span<const PlannedCall> calls);

  void record(size_t call, std::span<const sluice_tensor> outputs);
  void endRow();
  Outcome getProblem() const { return file.getProblem(); }
  Outcome finish();

private:
  struct Column {
    size_t call;
    size_t output;
    std::optional<std::string> cell;
  };

  OutputFile file;
  std::vector<Column> columns;
  int64_t rows = 0;
};

} // namespace sluice::runtime
