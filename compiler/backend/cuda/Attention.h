// Attention: `softmax(mask(queries x keys)) x values`, whose scores nothing else reads.
#pragma once

#include "compiler/backend/cuda/Kernel.h"

namespace sluice::cuda {

/// Its tiles must fit in a block's shared memory.
inline constexpr int64_t kLargestHead = 128;

struct Attention {
  /// From the product with the values.
  static std::optional<Attention> find(prim::MatMulOp mixing);

  mlir::Value getQueries() const { return scoring->getOperand(0); }
  /// With a column for each.
  mlir::Value getKeys() const { return scoring->getOperand(1); }
  mlir::Value getValues() const { return mixing->getOperand(1); }

  prim::MatMulOp scoring;
  prim::MatMulOp mixing;
  /// What the softmax takes, in float32.
  mlir::Value logits;
  /// The maps and reshapes from the scores to the logits, by where each takes the scores.
  llvm::SmallVector<mlir::OpOperand *> steps;
  /// All from the first product to the second, in order.
  llvm::SmallVector<mlir::Operation *> ops;
};

/// Gives whether cuDNN has taken it, which it can only in 16 bits.
Int callFusedAttention(Kernel &kernel, const Attention &attention);

} // namespace sluice::cuda
