// A softmax is several primitives. Attention has faster forms if its weights are known to be one.
#pragma once

#include "dialects/prim/PrimOps.h"

namespace sluice::prim {

/// The tensor that `weights` are the softmax of, along the last axis. Null if they are anything else.
mlir::Value findLogits(mlir::Value weights);

/// What `tensor` repeats along each of its rows. Null if it is anything else.
mlir::Value getRowValues(mlir::Value tensor);

} // namespace sluice::prim
