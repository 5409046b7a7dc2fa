// The table of scalar outputs that `--log` writes, as CSV.
#pragma once

#include "runtime/formats/arrays/WholeFiles.h"
#include "runtime/program/Calls.h"

namespace sluice::runtime {

/// It has a row for each trip through the calls, and another whenever a call is repeated.
class Log {
public:
  explicit Log(std::span<const PlannedCall> calls);

  /// `-` is the standard output. With `resumes`, it adds to the table that the file holds.
  Outcome open(const std::string &path, bool resumes);

  void record(size_t call, std::span<const sluice_tensor> outputs);
  void endRow();
  /// Puts the complete rows in the file, so that a kill leaves them there beside a checkpoint.
  /// A failure is kept for `finish`, and so does not cost the checkpoint.
  void publish();
  Outcome finish();

private:
  struct Column {
    size_t call;
    size_t output;
    std::optional<std::string> cell;
  };

  std::string header;
  std::optional<OutputFile> file;
  std::vector<Column> columns;
  int64_t rows = 0;
  /// A pipe or a device, which its reader has to keep.
  bool isStream = false;
};

} // namespace sluice::runtime
