// The float32 functions that activations spend their time in, in half the instructions of MLIR's. A NaN
// passes through, and they take scalars and vectors.
#pragma once

#include "compiler/backend/kernel/Code.h"

namespace sluice::codegen {

/// Within 3 units in the last place. A result below 1.7e-38 is 0.
mlir::Value approximateExp(Code &code, mlir::Value x);

/// Within 7 units in the last place, and exactly -1 or 1 far from 0.
mlir::Value approximateErf(Code &code, mlir::Value x);

} // namespace sluice::codegen
