// `sluice run`.
#pragma once

#include "compiler/pipeline/Requests.h"

namespace sluice {

/// The ranks of the inputs that a program's flags give. What cannot be read is left for the program to
/// report.
std::vector<RankHint> findRankHints(llvm::ArrayRef<std::string> programArguments);

/// Gives the exit status, unless the compiled program takes the place of this one.
int runModel(const Options &options);

} // namespace sluice
