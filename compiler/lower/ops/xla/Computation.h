// The function on scalars that a reduction, a scatter or a sort of XLA takes. It is applied to whole tensors.
// The usual ones are recognised by the primitives that they become, so it does not matter how a file spells
// them.
#pragma once

#include "compiler/lower/Node.h"
#include "compiler/lower/ops/nn/Recurrence.h"
#include "dialects/prim/Functions.h"

namespace sluice::lower {

class Computation {
public:
  /// Reports a function that does not work element by element.
  Computation(Node &node, llvm::StringRef setting);

  explicit operator bool() const { return !emit.hasFailed(); }

  /// The function takes all of `a` and then all of `b`. The results have the types and the shapes of `b`.
  Tensors combine(llvm::ArrayRef<Tensor> a, llvm::ArrayRef<Tensor> b) const;
  /// The function takes pairs of an `a` and a `b`, and gives a bool.
  Tensor compare(llvm::ArrayRef<Tensor> a, llvm::ArrayRef<Tensor> b) const;

  /// `Add`, `Mul`, `Max` or `Min`, if it is just that.
  std::optional<Function> findCombiner(mlir::Type element) const;
  bool givesSecond(mlir::Type element) const;
  bool isGreaterOrEqual(mlir::Type element) const;
  /// `Max` or `Min`, if it keeps the extreme value or a NaN, with the least index among equals.
  std::optional<Function> findArgExtreme(mlir::Type value, mlir::Type index) const;

  struct SortKey {
    Tensor key;
    bool descends = false;
  };
  /// If it compares keys, each of which is computed from one side alone: those of `operands`, the first
  /// foremost. Else none.
  llvm::SmallVector<SortKey> findSortKeys(llvm::ArrayRef<Tensor> operands) const;

private:
  /// After an error it gives `models`, whose types the results must have.
  Tensors apply(llvm::ArrayRef<Tensor> arguments, llvm::ArrayRef<Tensor> models) const;
  /// A scalar of which nothing is known.
  Tensor makeProbe(mlir::Type element) const;

  Node &node;
  Emitter &emit;
  graph::FuncOp function;
};

/// Kernels compute on 16-bit floats as float32.
Tensor widenHalf(Tensor x);

/// Integers that are in the order of the floats, with -0 before 0 and the NaNs at both ends.
Tensor toTotalOrder(Tensor x);

/// Reports a list that does not hold distinct axes of a tensor of `rank`.
bool areDistinctAxes(Node &node, llvm::ArrayRef<int64_t> axes, int64_t rank);

/// The axes of a tensor of `rank` that are in none of the lists.
Axes getOtherAxes(int64_t rank, llvm::ArrayRef<int64_t> first, llvm::ArrayRef<int64_t> second = {});

} // namespace sluice::lower
