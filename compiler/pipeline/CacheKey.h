// What tells one cached program from another.
#pragma once

#include "compiler/pipeline/Options.h"

namespace sluice {

/// A digest of the compiler, the user, the target, every flag, the files to link with, and the whole module
/// with the bytes of its constants. The module stands in for the model's files, since those may be pipes, or
/// may have changed since they were read.
llvm::Expected<std::string> computeCacheKey(mlir::ModuleOp module, const Options &options);

} // namespace sluice
