// `sluice ops`.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace sluice {

/// Prints the ops that can be compiled. `flags` follow the command's name; an error means wrong flags.
llvm::Error printOps(llvm::ArrayRef<std::string> flags, llvm::raw_ostream &stream);

} // namespace sluice
