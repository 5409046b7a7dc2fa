// The error for ops that cannot be compiled.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace sluice::lower {

/// Lists every such op of the module, so that the user learns of them all at once, and the ways around them.
mlir::LogicalResult reportUnsupported(mlir::ModuleOp module);

} // namespace sluice::lower
