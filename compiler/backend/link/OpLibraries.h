// The shared libraries that some ops of the runtime are built on.
#pragma once

#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace sluice {

/// The folder in which an installed compiler has brought them along. Empty if it uses the system's.
std::string findPrivateLibraries();

/// Adds the files of those whose ops the ELF object `code` calls. Most models need none.
llvm::Error addOpLibraries(llvm::StringRef code, std::vector<std::string> &libraries);

} // namespace sluice
