// How a program finds the shared libraries that it is linked with, without naming a folder of this machine.
#pragma once

#include "compiler/backend/link/Link.h"

namespace sluice {

/// Adds `libraries` to the linker's arguments. A program that may be shipped looks for them beside itself,
/// and those that lie neither there nor in the system's folders are copied into a folder `PROGRAM.libs`.
llvm::Error addSharedLibraries(llvm::ArrayRef<std::string> libraries, const LinkOptions &options,
                               std::vector<std::string> &arguments);

} // namespace sluice
