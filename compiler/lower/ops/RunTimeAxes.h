// What ops do when their axes are known only at run time.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

/// Whether all the elements of an integer input are known at compile time.
bool isConstant(Tensor integers);

/// For each axis, whether the input `index` lists it.
llvm::SmallVector<Condition> findListedAxes(Node &node, size_t index, int64_t rank);

/// Each axis becomes two, of which one has size 1, so that the reduced ones stand at the fixed places `axes`.
struct SplitAxes {
  Tensor tensor;
  Axes axes;
  /// The shape of the result of a reduction, without or with the reduced axes.
  Shape dropped;
  Shape kept;
};

/// `dropped` needs the number of listed axes to be static.
SplitAxes splitListedAxes(Node &node, Tensor x, size_t index);

Tensor transposeAtRunTime(Node &node, Tensor x, llvm::ArrayRef<Size> permutation);
Tensor reverseWhere(Tensor x, llvm::ArrayRef<Condition> isReversed);

/// An op that takes one axis is lowered for each that it may be, in branches.
struct OpenAxis {
  size_t input;
  int64_t choices;
};

std::optional<OpenAxis> findOpenAxis(graph::NodeOp node, llvm::ArrayRef<Tensor> inputs);

/// `lowerWith` gets the axis as a constant.
LoweredValues branchOverAxis(State &state, Tensor axis, int64_t choices,
                             llvm::function_ref<LoweredValues(Tensor)> lowerWith);

} // namespace sluice::lower
