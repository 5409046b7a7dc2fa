// The gradient of each primitive.
#pragma once

#include "compiler/emit/Emitter.h"

namespace sluice::autodiff {

/// The cotangent of `op`'s operand number `operand`, given that of its result. Null if there is no rule.
Tensor pullBack(mlir::Operation *op, unsigned operand, Tensor dy);

} // namespace sluice::autodiff
