// Evens out the features of a weight matrix before it is rounded.
#pragma once

#include "compiler/prim/builder/Tensor.h"

namespace sluice {

/// Where a feature's activations are huge, training leaves its weights almost equal. Steps that suit the
/// other features are too coarse for what tells those weights apart, and the activations magnify that error.
/// So the matrix becomes `balanced * spreads + means`, with a spread and a mean for each feature.
struct Balance {
  /// `weights` is a constant of float32, whose features run along `axis`. Nothing if they are even enough.
  static std::optional<Balance> find(Tensor weights, int64_t axis);

  Tensor balanced;
  /// Vectors. The spreads are powers of two, so that scaling by them rounds nothing.
  Tensor spreads;
  Tensor means;
};

} // namespace sluice
