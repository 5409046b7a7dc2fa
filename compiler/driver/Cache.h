// Where `sluice run` keeps the programs that it has compiled.
#pragma once

#include "compiler/driver/Compilation.h"

namespace sluice {

/// It need not exist yet.
std::string getCacheFolder();

/// The path of the program for this model, these options and this compiler, whether or not it exists yet.
/// `compilation` has been loaded. Its folder exists afterwards.
llvm::Expected<std::string> getCachedPath(Compilation &compilation, const Options &options);

/// Marks `program` as just used, and removes the programs that have gone unused for longest.
void tidyCache(llvm::StringRef program);

} // namespace sluice
