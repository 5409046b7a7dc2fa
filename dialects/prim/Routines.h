// How a GPU computes a product or a convolution. One without a routine is a plain inner loop.
#pragma once

#include "dialects/prim/PrimOps.h"

namespace sluice::prim {

enum class Routine : uint8_t {
  /// A generated kernel, which reads its operands through any views.
  Tiles,
  /// cuBLASLt. An operand is in memory, but for a transpose of each matrix or a broadcast of one.
  Product,
  /// cuDNN. The filter is a transpose of [out, taps..., in], and the padding is the same on both sides.
  Convolution,
  /// cuDNN's gradient of a filter, which suits a large window and a small result. The input is a transpose of
  /// [in, space..., batch], and the filter of [in, taps..., out].
  FilterGradient,
};

std::optional<Routine> getRoutine(mlir::Operation *contraction);
void setRoutine(mlir::Operation *contraction, Routine routine);

/// Whether `op` is one of the two views that an operand of `Routine::Product` may be.
bool isMatrixView(mlir::Operation *op);

} // namespace sluice::prim
