// Circular functions on whole vectors. They take and give float64, and those of float32 are computed in that.
#pragma once

#include "compiler/backend/kernel/Code.h"
#include "dialects/prim/PrimOps.h"

namespace sluice::codegen {

/// Beyond this, taking out the quarter turns needs more digits of pi.
inline constexpr double kLargestReducedAngle = 0x1p20;

/// `sin`, `cos` or `tan`, within 4 units in the last place of `precision`.
mlir::Value approximateCircular(Code &code, prim::Function function, mlir::Value angle, mlir::Type precision);

/// Accurate enough for float32. Infinities and signed zeros are as in libm.
mlir::Value approximateAtan2(Code &code, mlir::Value y, mlir::Value x);

} // namespace sluice::codegen
