// What a library can do with a contraction's sums before it writes them: `activation(sums + addend + bias)`.
#pragma once

#include "dialects/prim/Sizes.h"

namespace sluice::cuda {

struct Epilogue {
  /// Each place where it could end, from the earliest. Nothing else reads what lies before such a place.
  static std::vector<Epilogue> findAll(mlir::Operation *contraction);

  bool isRelu() const;
  /// The sums or the result of an op of the activation, for a tensor that differs from one by its shape or by
  /// roundings. The library skips those.
  mlir::Value findSource(mlir::Value tensor) const;

  mlir::Operation *contraction;
  /// All that follow the contraction, in order.
  llvm::SmallVector<mlir::Operation *> ops;
  mlir::Value result;

  /// Either may be null. They have the contraction's element type, and must be in memory.
  mlir::Value bias;
  mlir::Value addend;
  /// With both of them.
  mlir::Value sums;
  /// Their operands are `sums`, each other and scalar constants.
  llvm::SmallVector<prim::MapOp> activation;
};

/// The vector that `tensor` repeats, if that has one number for each of the channels that it ends in.
mlir::Value findChannelVector(mlir::Value tensor, int64_t channels);

bool isMaximumWithZero(mlir::Operation *op);

} // namespace sluice::cuda
