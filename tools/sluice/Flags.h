// The table of flags, and what each does by itself.
#pragma once

#include "tools/sluice/CommandLine.h"

namespace sluice {

/// What parsing needs beyond the options themselves.
struct FlagState {
  Options options;
  std::optional<OutputKind> kind;
  std::optional<bool> usesGpu;
  bool choosesCpu = false;
  /// The last flag that means something only for a GPU.
  llvm::StringRef gpuFlag;

  Distribution &getDistribution() { return options.passes.distribution; }
  EntryOptions &getEntry() {
    if (options.entries.empty())
      options.entries.push_back({.name = "main"});
    return options.entries.back();
  }
};

/// Takes one flag, and its value, from the front of `words`.
llvm::Error parseFlag(Command command, llvm::ArrayRef<std::string> &words, FlagState &state);

OutputKind getKindByExtension(llvm::StringRef path);

inline bool runsProgram(Command command) { return command == Command::Run || command == Command::Verify; }

void printUsage(llvm::raw_ostream &stream);

} // namespace sluice
