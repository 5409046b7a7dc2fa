// Joins generated code to the functions that `--extern` names.
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace sluice {

/// Defines each op `extern.SYMBOL` that the module calls: it hands the function SYMBOL to the runtime.
llvm::Error defineExternOps(llvm::Module &module);

/// Adds the files of `--link` to the linker's arguments, or to the shared libraries. An object or a static
/// library is not `isLoadable`.
llvm::Error addUserFiles(llvm::ArrayRef<std::string> paths, bool isLoadable,
                         std::vector<std::string> &arguments, std::vector<std::string> &sharedLibraries);

} // namespace sluice
