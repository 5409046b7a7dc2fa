// Runs a model in the reference interpreter, behind the same command line as its executable.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace sluice {

/// The entries of `module` are in the `prim` dialect. Returns the exit status.
int runInterpreted(mlir::ModuleOp module, llvm::ArrayRef<const char *> commandLine);

} // namespace sluice
