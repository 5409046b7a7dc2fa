// What the passes that replace one primitive at a time share.
#pragma once

#include "compiler/emit/Emitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice {

/// Calls `rewrite` on each primitive in order, with an emitter that inserts before it. If it returns a
/// tensor, that replaces the op's result. Dead ops are erased at the end.
void rewritePrimitives(mlir::func::FuncOp function,
                       llvm::function_ref<Tensor(mlir::Operation *, Emitter &)> rewrite);

/// The number that all elements of a tensor of floats are known to be.
std::optional<double> getSplatReal(mlir::Value tensor);

} // namespace sluice
