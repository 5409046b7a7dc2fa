// What the command line asks for.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/backend/link/Link.h"
#include "compiler/frontend/Frontend.h"
#include "compiler/pipeline/Externs.h"
#include "compiler/pipeline/Phases.h"
#include "compiler/pipeline/TrainingOptions.h"

namespace sluice {

struct FeedOption {
  /// A tensor, or with `--signature` one of its keys.
  std::string name;
  /// Unknown sizes are MLIR's mark for dynamic ones.
  std::optional<llvm::SmallVector<int64_t>> shape;
};

/// `NAME=VALUE`.
struct NamedValue {
  std::string name;
  std::string value;
};

struct EntryOptions {
  std::string name;
  std::string signature;
  std::vector<FeedOption> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  /// Each input that takes an output of the previous call.
  std::vector<NamedValue> states;
  /// Each names a tensor, and then those that it is differentiated by.
  std::vector<std::vector<std::string>> gradients;
  TrainingOptions training;
  /// For the thread of a queue runner: its queue.
  std::string fills;
};

struct InspectOptions {
  bool json = false;
  std::string drawing;
  /// Of the tensors to list.
  std::vector<std::string> patterns;
};

struct Options {
  ModelSource model;
  std::vector<ExternOption> externs;
  std::vector<EntryOptions> entries;
  std::vector<NamedValue> bindings;
  std::vector<std::string> initializers;
  bool startsRunners = false;
  TargetRequest target;
  PassOptions passes;
  /// The file that `--calibrate` names.
  std::string calibrationData;

  /// Its path is empty without `-o`.
  LinkOptions output;
  std::optional<Phase> stopAfter;
  std::string dumpFolder;
  bool dumpWeights = false;
  bool report = false;
  /// The page that the report goes to in place of the terminal, and a profile's trace to show there.
  std::string reportPage;
  std::string trace;
  bool usesCache = false;
  std::string depfile;
  /// The compiler's own threads. 0 for one on each processor.
  int64_t jobs = 0;
  /// All flags with their values, as they were given.
  std::vector<std::string> flags;
  /// Those that the flags have come from.
  std::vector<std::string> responseFiles;

  bool interpret = false;
  /// What follows `--`.
  std::vector<std::string> programArguments;

  InspectOptions inspect;
};

} // namespace sluice
