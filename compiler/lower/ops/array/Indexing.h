// Ops whose data says where elements go, and the parts of them that other families use.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

Shape join(llvm::ArrayRef<Size> first, llvm::ArrayRef<Size> second);

/// Fails unless all are in [0, size).
Tensor checkIndices(Tensor indices, Size size);

/// The positions of the true elements of a vector.
Tensor findTrue(Tensor isTrue);

/// The indices are input 1.
Results gather(Node &node, Tensor x, std::optional<int64_t> axis, int64_t batchRank);
Results gatherNd(Node &node, Tensor x);

/// The last axis of the input `indices` holds coordinates, and the next input the updates. Without a
/// function, they replace what is there.
Results scatterAtIndices(Node &node, std::optional<Function> function, Tensor x, size_t indices);

/// What the runtime's `unique` finds in a vector.
struct Distinct {
  /// Where each distinct element first occurs.
  Tensor firsts;
  /// For each element: its number among the distinct ones, and how often it has occurred before.
  Tensor numbers;
  Tensor repeats;
};

Distinct findDistinct(Tensor x);

/// A tensor as the runtime's tables take it: i64, f64 or strings.
Tensor toKeys(Tensor x);

} // namespace sluice::lower
