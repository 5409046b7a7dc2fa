// What `sluice compile --report` prints.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace sluice {

/// Describes where each entry of a module in the `exec` dialect keeps its tensors.
void printMemoryReport(mlir::ModuleOp module, llvm::raw_ostream &stream);

} // namespace sluice
