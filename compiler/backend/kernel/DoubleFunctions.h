// Elementary functions of float64 on whole vectors, where libm would take one lane at a time.
#pragma once

#include "compiler/backend/kernel/Code.h"
#include "dialects/prim/PrimOps.h"

namespace sluice::codegen {

/// For `exp`, `expm1`, `log`, `log1p`, `tanh` and `erf`, within 4 units in the last place. Infinities, NaNs
/// and the signs of zeros are as in libm.
mlir::Value approximateDouble(Code &code, prim::Function function, mlir::Value x);

/// For float32 numbers that have been widened. The result is accurate enough only to be narrowed again.
mlir::Value approximatePowerOfFloats(Code &code, mlir::Value x, mlir::Value y);

} // namespace sluice::codegen
