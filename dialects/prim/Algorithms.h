// How a GPU computes a product or a convolution. One without an algorithm is a plain inner loop.
#pragma once

#include "dialects/prim/PrimOps.h"

namespace sluice::prim {

enum class Algorithm : uint8_t {
  /// A generated kernel, which reads its operands through any views.
  Tiles,
  /// cuBLASLt. An operand is in memory, but for a transpose of each matrix or a broadcast of one.
  LibraryGemm,
  /// cuDNN. The filter is a transpose of [out, taps..., in], and the padding is the same on both sides.
  LibraryConv,
  /// cuDNN's gradient of a filter, which suits a large window and a small result. The input is a transpose of
  /// [in, space..., batch], and the filter of [in, taps..., out].
  LibraryFilterGradient,
};

std::optional<Algorithm> getAlgorithm(mlir::Operation *contraction);
void setAlgorithm(mlir::Operation *contraction, Algorithm algorithm);

/// Whether `op` is one of the two views that an operand of `Algorithm::LibraryGemm` may be.
bool isMatrixView(mlir::Operation *op);

} // namespace sluice::prim
