// The reverse pass of one gradient.
#pragma once

#include "dialects/prim/PrimOps.h"

namespace sluice::autodiff {

/// Computes the request's results before it, and leaves it without uses. `number` differs for each request of
/// a function.
mlir::LogicalResult expandGradient(prim::GradientOp request, int64_t number, bool checksNumerics);

} // namespace sluice::autodiff
