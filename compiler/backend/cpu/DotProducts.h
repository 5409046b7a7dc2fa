// The instructions that add several products to each lane of a sum.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/backend/kernel/Functions.h"

namespace sluice::cpu {

/// As `multiplyAdd`, for vectors of one width. Each lane of `a` and `b` holds a pair of bfloat16, or four
/// codes, if `types` are such.
mlir::Value addDotProducts(codegen::Code &code, const Target &target, const prim::ContractionTypes &types,
                           mlir::Value a, mlir::Value b, mlir::Value sum);

/// Whether a vector of codes has to be taken apart, which takes twice the registers for the factors.
bool splitsCodes(const Target &target, const prim::ContractionTypes &types);

/// Whether the processor multiplies only signed codes. `addDotProducts` then takes left ones from
/// `centerCodes`, and its sums lack 128 times the sum of the right ones.
bool centersCodes(const Target &target, const prim::ContractionTypes &types);

/// Takes 128 from each code.
mlir::Value centerCodes(codegen::Code &code, mlir::Value words);

} // namespace sluice::cpu
