// A sparse tensor as ops pass it: in three tensors. Its rank need not be known at compile time.
#pragma once

#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/sparse/Groups.h"

namespace sluice::lower {

struct SparseTensor {
  /// Three inputs, `step` apart, checked to agree in their sizes. Empty after an error.
  static std::optional<SparseTensor> get(Node &node, size_t first, size_t step = 1);
  /// The elements of a dense tensor that have these row-major positions.
  static SparseTensor pick(Tensor dense, Tensor positions);

  Size count() const { return indices.size(0); }
  Size rank() const { return indices.size(1); }

  /// Fails unless each index is within the shape.
  void requireInside() const;
  /// Fails unless the indices ascend, without repeats.
  void requireOrdered() const;

  /// The elements of these numbers.
  SparseTensor gather(Tensor numbers) const;
  SparseTensor sorted() const { return gather(sortRows(indices).order); }
  Results toResults() const { return {indices, values, shape}; }

  /// [count, rank].
  Tensor indices;
  /// [count].
  Tensor values;
  /// [rank].
  Tensor shape;
};

/// The row-major position of each row of `indices` in a tensor whose sizes are in `shape`, and the reverse.
Tensor ravel(Tensor indices, Tensor shape);
Tensor unravel(Tensor positions, Tensor shape);

} // namespace sluice::lower
