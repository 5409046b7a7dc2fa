// The `lower` pass, for a caller that wants the shapes which it infers.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "mlir/Pass/Pass.h"

namespace sluice::lower {

/// Is told of each tensor that a node gives. A node may be lowered again, and then the last shape holds.
using ShapeObserver = llvm::function_ref<void(mlir::OpResult tensor, llvm::ArrayRef<int64_t> shape)>;

std::unique_ptr<mlir::Pass> createObservedLowerPass(ShapeObserver observe);

} // namespace sluice::lower
