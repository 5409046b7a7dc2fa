// Which contractions cuBLASLt and cuDNN are good at, and how their operands come into the order that they
// want.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice::cuda {

/// Whether each matrix of a batch, or each group of channels, has results enough for a tile.
bool fillsTiles(mlir::Operation *contraction);
/// Whether cuDNN has convolutions with so many axes.
bool suitsCudnn(prim::ConvOp conv);
/// The gradient of a filter has been lowered to a convolution whose window is an activation.
bool isFilterGradient(prim::ConvOp conv);
/// Whether the sizes are known to be those that cuDNN derives from the same padding on both sides.
bool isSymmetric(prim::ConvOp conv, prim::Algorithm algorithm);

Tensor transposeOnce(Tensor tensor, llvm::ArrayRef<int64_t> permutation);
/// Undoes `permutation` with an op that stays, even if it is of a constant or moves nothing.
mlir::Value viewAsBefore(Tensor laidOut, llvm::ArrayRef<int64_t> permutation);

} // namespace sluice::cuda
