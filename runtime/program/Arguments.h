// The flags of a compiled executable, as written: names are not yet looked up in the model.
#pragma once

#include "runtime/base/Result.h"
#include "sluice.h"

#include <span>
#include <vector>

namespace sluice::runtime {

/// NAME=VALUE.
struct Assignment {
  std::string name;
  std::string value;
};

struct CallArguments {
  /// `--repeat all`.
  static constexpr int64_t kUntilEnd = INT64_MAX;

  /// Empty if `--call` was left out.
  std::string entry;
  std::vector<Assignment> inputs;
  std::vector<Assignment> outputs;
  /// 0 if `--repeat` was left out.
  int64_t repeat = 0;
  bool benchmark = false;
  /// 0 if `--batch` was left out.
  int64_t batch = 0;
  int64_t epochs = 1;
  bool shuffles = false;
};

struct ProgramArguments {
  bool help = false;
  int32_t threads = 0;
  int64_t seed = SLUICE_FRESH_SEED;
  int64_t loop = 1;
  std::string log;
  std::string trace;
  std::string restore;
  bool rewinds = false;
  bool needsRunners = false;
  std::string watchFolder;
  std::string save;
  /// 0 if `--save-every` was left out.
  int64_t saveEvery = 0;
  /// Never empty.
  std::vector<CallArguments> calls;
};

inline bool printsResults(const CallArguments &call, const ProgramArguments &program) {
  return call.outputs.empty() && !call.benchmark && program.log.empty();
}

/// `words` leaves out the program's name.
Result<ProgramArguments> parseProgramArguments(std::span<const std::string> words);

} // namespace sluice::runtime
