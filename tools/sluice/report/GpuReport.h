// Lists what the GPU computes, and which library does it.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace sluice {

/// For a module that has been scheduled.
void printGpuReport(mlir::ModuleOp module, llvm::raw_ostream &stream);

} // namespace sluice
