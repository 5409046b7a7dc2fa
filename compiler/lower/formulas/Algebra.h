// Products, reshapes and normalisations that take more than one primitive.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice::lower {

/// Of two matrices, or of two batches of them.
Tensor matmul(Tensor a, bool transposesA, Tensor b, bool transposesB);

/// `text` is an equation such as `ij,jk->ik`, for one or two inputs. Null after an error.
Tensor einsum(Emitter &emit, llvm::StringRef text, llvm::ArrayRef<Tensor> inputs);

/// A checked reshape. One size may be -1, which stands for the rest.
Tensor reshapeInferring(Tensor x, Shape shape);

struct BatchNormOptions {
  int64_t channelAxis;
  double epsilon;
  /// Takes the mean and the variance from the batch.
  bool isTraining = false;
  /// The share of the batch's moments in the new running averages.
  double blend = 1;
};

struct BatchNormResults {
  Tensor y;
  Tensor runningMean;
  Tensor runningVariance;
  /// Those that `y` has been computed with.
  Tensor mean;
  Tensor variance;
};

/// The parameters are four vectors: the scale, the offset, and the running mean and variance.
BatchNormResults batchNorm(Tensor x, llvm::ArrayRef<Tensor> parameters, const BatchNormOptions &options);

} // namespace sluice::lower
