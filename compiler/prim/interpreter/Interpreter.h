// Runs an entry of the `prim` dialect in place of generated code, on the same runtime.
#pragma once

#include "sluice_rt.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice {

/// Does what the entry's compiled function would. Variables are numbered in the order of the module.
void interpretEntry(mlir::func::FuncOp entry, sluice_context *context, const sluice_view *inputs);

} // namespace sluice
