// Sorting rows, and going between groups and their members. Sparse and ragged ops are written with these.
// All positions, counts and ids are i64.
#pragma once

#include "compiler/lower/ops/array/Indexing.h"

namespace sluice::lower {

/// Reads the one element of an integer tensor back.
inline Size readSize(Tensor x) { return x.toSizes().front(); }

inline Tensor flatten(Tensor x) { return x.reshape(x.count()); }

inline Tensor zerosOf(Tensor model, llvm::ArrayRef<Size> shape) {
  return model.scalar(0.0).broadcastTo(shape);
}

/// The shape without its first axis.
inline Shape getRowShape(Tensor x) { return Shape(llvm::ArrayRef(x.shape()).drop_front()); }

/// A column of a matrix, which must exist.
inline Tensor getColumn(Tensor matrix, Size column) {
  return matrix.slice(1, column, 1).reshape(matrix.size(0));
}

/// The product of sizes that come from data, checked not to wrap.
Size countCells(Emitter &emit, llvm::ArrayRef<Size> shape);

/// The largest element, or 0 if that is more.
Size findLargest(Tensor x);

/// Fails unless the vector never falls.
void requireSorted(Tensor x, const llvm::Twine &what);

/// How often each number below `groupCount` occurs. Others are left out.
Tensor countMembers(Tensor groupIds, Size groupCount);

/// Where each group starts if they lie one after another.
Tensor getStarts(Tensor lengths);
/// The starts, and then the end of the last group.
Tensor getSplits(Tensor lengths);
/// The reverse. It fails unless the splits ascend from 0 to `memberCount`.
Tensor getLengths(Tensor splits, Size memberCount);

/// The members of groups that lie one after another.
struct Members {
  Tensor groupIds;
  /// Within the group.
  Tensor positions;
};

/// No length may be negative. `total` is their sum, if the caller has it.
Members listMembers(Tensor lengths, std::optional<Size> total = std::nullopt);

/// Rows in ascending order, in which equal ones keep theirs.
struct SortedRows {
  /// Numbers the distinct rows in ascending order. It has an id for each row as it was given.
  Tensor getGroupIds() const;
  /// Where each distinct row first occurs.
  Tensor getFirsts() const;

  /// Where each row comes from.
  Tensor order;
  /// Whether it differs from the one before.
  Tensor isNew;
};

/// Each key is a vector or a matrix of integers or strings, with an element or a row for each row to sort.
SortedRows sortRows(llvm::ArrayRef<Tensor> keys);

/// For each row of the matrix `wanted`: the first equal one of `known`, or -1.
Tensor matchRows(Tensor wanted, Tensor known);

} // namespace sluice::lower
