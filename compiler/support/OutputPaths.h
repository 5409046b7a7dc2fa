// No output may take the place of a file that the compiler has read.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace sluice {

/// Whether `path` leads to one of `filesRead`, or to another file of a checkpoint among them.
bool isInput(llvm::StringRef path, llvm::ArrayRef<std::string> filesRead);
llvm::Error checkNoneIsInput(llvm::ArrayRef<std::string> outputs, llvm::ArrayRef<std::string> filesRead);

/// The outputs must also be writable, and differ. Empty ones and `-` are passed over.
llvm::Error checkOutputPaths(llvm::ArrayRef<std::string> outputs, llvm::ArrayRef<std::string> filesRead);

} // namespace sluice
