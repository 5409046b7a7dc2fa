#include "compiler/lower/ops/RunTimeAxes.h"

#include "compiler/lower/ControlFlow.h"
#include "compiler/prim/builder/Folding.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

bool isConstant(Tensor integers) {
  std::optional<Shape> sizes = getKnownSizes(integers.getValue(), integers.getEmitter().sizes);
  return sizes && llvm::all_of(*sizes, [](Size size) { return size.getKnown().has_value(); });
}

static Size checkAxis(Emitter &emit, Size axis, int64_t rank) {
  emit.require(axis >= -rank && axis < rank, "there is no axis {} in a tensor of rank {}", {axis, rank});
  return select(axis < 0, axis + rank, axis);
}

SmallVector<Condition> findListedAxes(Node &node, size_t index, int64_t rank) {
  Emitter &emit = node.emit;
  Tensor listed = node.input(index).toIndex().reshape({node.input(index).count(), 1});
  emit.requireAll((listed >= emit.integer(-rank)) & (listed < emit.integer(rank)), "an axis is out of range");
  Tensor matches = where(listed < 0, listed + emit.integer(rank), listed) == emit.iota(rank);
  SmallVector<Condition> isListed;
  for (Size times : matches.toIndex().reduce(Function::Add, 0).toSizes()) {
    emit.require(times <= 1, "an axis is listed twice");
    isListed.push_back(times > 0);
  }
  return isListed;
}

SplitAxes splitListedAxes(Node &node, Tensor x, size_t index) {
  SplitAxes split;
  Shape doubled;
  split.dropped.resize(std::max<int64_t>(x.rank() - node.input(index).count().getKnown().value_or(0), 0));
  Size place = 0;
  for (auto [size, isListed] : llvm::zip_equal(x.shape(), findListedAxes(node, index, x.rank()))) {
    split.axes.push_back(std::ssize(doubled));
    split.kept.push_back(select(isListed, 1, size));
    doubled.append({select(isListed, size, 1), split.kept.back()});
    for (auto [axis, result] : llvm::enumerate(split.dropped))
      result = select(isEqual(place, static_cast<int64_t>(axis)), select(isListed, result, size), result);
    place = place + select(isListed, 0, 1);
  }
  split.tensor = x.reshape(doubled);
  return split;
}

Tensor transposeAtRunTime(Node &node, Tensor x, ArrayRef<Size> permutation) {
  Emitter &emit = node.emit;
  // As many axes as there are, with none listed twice, are all of them.
  findListedAxes(node, 1, x.rank());
  Shape shape = x.shape();
  Tensor positions = emit.integer(0);
  for (Size listed : permutation) {
    Size source = checkAxis(emit, listed, x.rank());
    Size size = 0;
    Size stride = 0;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      size = select(isEqual(source, axis), shape[axis], size);
      stride = select(isEqual(source, axis), product(ArrayRef(shape).drop_front(axis + 1)), stride);
    }
    positions = positions.insertAxis(positions.rank()) + emit.iota(size) * emit.integer(stride);
  }
  return x.reshape(x.count()).gather(positions, 0);
}

Tensor reverseWhere(Tensor x, ArrayRef<Condition> isReversed) {
  Emitter &emit = x.getEmitter();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Condition reverses = isReversed[axis];
    if (std::optional<bool> known = reverses.getKnown())
      x = *known ? x.reverse(axis) : x;
    else
      x = x.gather(emit.integer(select(reverses, x.size(axis) - 1, 0)) +
                       emit.iota(x.size(axis)) * emit.integer(select(reverses, -1, 1)),
                   axis);
  }
  return x;
}

std::optional<OpenAxis> findOpenAxis(graph::NodeOp node, ArrayRef<Tensor> inputs) {
  const graph::OpTraits &traits = graph::getTraits(node);
  if (!traits.axisInput || inputs.size() < 2)
    return std::nullopt;
  size_t input = *traits.axisInput + (*traits.axisInput < 0 ? inputs.size() : 0);
  int64_t choices = inputs[traits.dataInput].rank() + (traits.has(graph::Trait::AddsAxis) ? 1 : 0);
  if (isConstant(inputs[input]) || choices == 0)
    return std::nullopt;
  return OpenAxis{input, choices};
}

static LoweredValues branchFrom(State &state, Size axis, int64_t first, int64_t choices,
                                llvm::function_ref<LoweredValues(int64_t)> lowerWith) {
  if (first + 1 == choices)
    return lowerWith(first);
  return emitBranch(state, isEqual(axis, first), [&](bool isFirst) {
    return isFirst ? lowerWith(first) : branchFrom(state, axis, first + 1, choices, lowerWith);
  });
}

LoweredValues branchOverAxis(State &state, Tensor axis, int64_t choices,
                             llvm::function_ref<LoweredValues(Tensor)> lowerWith) {
  Emitter &emit = state.emit;
  emit.require(isEqual(axis.count(), 1), "it takes one axis, not {}", axis.count());
  auto makeAxis = [&](int64_t choice) { return emit.fromSizes(Size(choice), axis.element(), {}); };
  // Else each branch would find its axis open again.
  if (axis.element().isInteger(1) || !isConstant(makeAxis(0)))
    (void)emit.fail("its axis must be an integer");
  if (emit.hasFailed())
    return {};
  return branchFrom(state, checkAxis(emit, axis.reshape({}).toSizes().front(), choices), 0, choices,
                    [&](int64_t choice) { return lowerWith(makeAxis(choice)); });
}

} // namespace sluice::lower
