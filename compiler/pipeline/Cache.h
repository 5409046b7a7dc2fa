// The cache of `sluice run` and `--cache`.
#pragma once

#include "compiler/pipeline/Compilation.h"

namespace sluice {

/// Empty if there is none.
std::string getCacheFolder();

/// Gives the path of a loaded model's output, and compiles it unless it is there. Either way it prints the
/// same warnings. Outputs that have not been used for long are removed.
std::optional<std::string> compileIntoCache(Compilation &compilation, const Options &options);

} // namespace sluice
