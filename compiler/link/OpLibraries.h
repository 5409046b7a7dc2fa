// The shared libraries that some ops of the runtime are built on.
#pragma once

#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace sluice {

/// Adds the files of those whose ops the ELF object `code` calls. Most models need none.
llvm::Error addOpLibraries(llvm::StringRef code, std::vector<std::string> &inputs);

} // namespace sluice
