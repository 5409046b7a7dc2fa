// Ops that pick, partition and reorder the rows of a tensor by its data.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/prim/builder/Complex.h"
#include "compiler/prim/builder/Folding.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::lower {

/// Up to here, comparing all pairs folds, which keeps lists of axes known.
static constexpr int64_t kMostCompared = 64;

Tensor toKeys(Tensor x) {
  if (isString(x.element()))
    return x;
  return x.isReal() ? x.to(x.getEmitter().builder.getF64Type()) : x.toIndex();
}

Distinct findDistinct(Tensor x) {
  Emitter &emit = x.getEmitter();
  if (isComplex(x))
    return findDistinct(findDistinct(realPart(x)).numbers * emit.integer(x.count()) +
                        findDistinct(imaginaryPart(x)).numbers);
  std::pair<Type, Shape> perElement(emit.builder.getI64Type(), x.shape());
  SmallVector<Tensor> outputs =
      emit.call("unique", toKeys(x), {{perElement.first, {}}, perElement, perElement, perElement});
  Size count = outputs[0].toSizes().front();
  SizeAlgebra::assumeNonNegative(count);
  return {outputs[1].slice(0, 0, count), outputs[2], outputs[3]};
}

static Results lowerUnique(Node &node) {
  if (!node.hasRank(0, 1))
    return {};
  auto [firsts, numbers, repeats] = findDistinct(node.input(0));
  Results results = {node.input(0).gather(firsts, 0), numbers.to(node.outputType(1))};
  if (node.outputs.size() > 2)
    results.push_back(firsts.scalar(0.0)
                          .broadcastTo(firsts.shape())
                          .scatter(Function::Max, numbers, repeats + 1)
                          .to(node.outputType(2)));
  return results;
}

static Results lowerListDiff(Node &node) {
  if (!node.hasRank(0, 1) || !node.hasRank(1, 1))
    return {};
  Tensor x = node.input(0);
  Tensor y = node.input(1);
  Tensor isMissing;
  if (y.count().getKnown().value_or(kMostCompared) < kMostCompared && !isString(x.element())) {
    isMissing = (x.insertAxis(1) != y).reduce(Function::Min, 1);
  } else {
    Distinct both = findDistinct(concat({y, x}, 0));
    isMissing =
        both.firsts.gather(both.numbers.slice(0, y.count(), x.count()), 0) >= node.emit.integer(y.count());
  }
  Tensor positions = findTrue(isMissing);
  return {x.gather(positions, 0), positions.to(node.outputType(1))};
}

static Results lowerInvertPermutation(Node &node) {
  if (!node.hasRank(0, 1))
    return {};
  Tensor x = checkIndices(node.input(0), node.input(0).count());
  Tensor positions = node.emit.iota(x.count());
  Tensor inverse = positions.scalar(-1.0).broadcastTo(x.shape()).scatter(std::nullopt, x, positions);
  node.emit.requireAll(inverse >= 0, "an element occurs twice");
  return inverse.to(x.element());
}

/// The tensor with its first axes, which must be those of `leading`, as one. Null after an error.
static Tensor toRows(Node &node, size_t input, Tensor leading) {
  if (!node.hasRankAtLeast(input, leading.rank()))
    return {};
  Shape row(ArrayRef(node.input(input).shape()).drop_front(leading.rank()));
  return node.input(input)
      .withShape(join(leading.shape(), row), "the sizes of the data and its indices")
      .reshape(join(leading.count(), row));
}

static Results lowerDynamicPartition(Node &node) {
  Tensor partitions = checkIndices(node.input(1), node.integer("num_partitions"));
  Tensor rows = toRows(node, 0, partitions);
  Results parts;
  for (size_t part = 0; rows && part < node.outputs.size(); ++part)
    parts.push_back(
        rows.gather(findTrue(partitions.reshape(partitions.count()) == static_cast<double>(part)), 0));
  return parts;
}

/// It finds the source of each row and gathers, which folds where the indices are constant and the data is a
/// shape. A row that no index names is zeros.
static Results lowerDynamicStitch(Node &node) {
  size_t count = node.inputs().size() / 2;
  SmallVector<Tensor> indices;
  SmallVector<Tensor> rows;
  for (size_t part = 0; part < count; ++part) {
    rows.push_back(toRows(node, count + part, node.input(part)));
    if (!rows.back() || rows.back().rank() != rows.front().rank())
      return node.fail("the rows of all its data must have one rank");
    indices.push_back(node.input(part).reshape(node.input(part).count()));
  }
  if (count == 0)
    return node.fail("it needs an input");
  Tensor all = concat(indices, 0);
  node.emit.requireAll(all >= 0, "an index is negative");
  Size length = maximum(all.reduceAll(Function::Max).toSizes().front() + 1, 0);
  Tensor sources = all.scalar(-1.0).broadcastTo(length).scatter(
      std::nullopt, all, node.emit.iota(all.count()).to(all.element()));
  return concat(rows, 0).gather(sources, 0);
}

static Results lowerReverseSequence(Node &node) {
  Tensor x = node.input(0);
  std::optional<int64_t> time = node.checkAxis(node.integer("seq_dim"), x.rank());
  std::optional<int64_t> batch = node.checkAxis(node.integer("batch_dim"), x.rank());
  if (!time || !batch || time == batch || !node.hasRank(1, 1))
    return node.fail("seq_dim and batch_dim must differ");
  Size steps = x.size(*time);
  Tensor lengths = node.input(1).toIndex().withShape(x.size(*batch), "the numbers of lengths and sequences");
  lengths = checkIndices(lengths, steps + 1).insertAxis(1);
  Tensor forward = node.emit.iota(steps);
  Tensor sources = where(forward < lengths, lengths - 1 - forward, forward) +
                   (node.emit.iota(x.size(*batch)) * node.emit.integer(steps)).insertAxis(1);

  int64_t shiftedTime = *time + (*time < *batch ? 1 : 0);
  x = x.moveAxis(*batch, 0).moveAxis(shiftedTime, 1);
  return x.reshape(join(sources.count(), ArrayRef(x.shape()).drop_front(2)))
      .gather(sources, 0)
      .moveAxis(1, shiftedTime)
      .moveAxis(0, *batch);
}

static Results lowerGatherTree(Node &node) {
  if (!node.hasRank(0, 3) || !node.hasRank(1, 3) || !node.hasRank(2, 1) || !node.hasRank(3, 0))
    return {};
  Tensor ids = node.input(0).toIndex();
  Tensor parents = node.input(1).toIndex().withShape(ids.shape(), "the sizes of the ids and the parents");
  Tensor lengths = node.input(2).toIndex().withShape(ids.size(1), "the numbers of lengths and batches");
  return node.emit
      .call("gather_tree", {ids, parents, lengths, node.input(3).toIndex()}, {{ids.element(), ids.shape()}})
      .front()
      .to(node.outputType());
}

ArrayRef<OpRecord> getSequenceOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kHashNote = "Computed by the runtime library";
  static constexpr OpRecord kOps[] = {
      {"DynamicPartition", lowerDynamicPartition},
      {"DynamicStitch", lowerDynamicStitch},
      {"GatherTree", lowerGatherTree, PassesText, "Computed by the runtime library"},
      {"InvertPermutation", lowerInvertPermutation},
      {"ListDiff", lowerListDiff, {}, kHashNote},
      {"ParallelDynamicStitch", lowerDynamicStitch, aliasOf("DynamicStitch")},
      {"ReverseSequence", lowerReverseSequence},
      {"Unique", lowerUnique, takesRanks(1) | Selects, kHashNote},
      {"UniqueWithCounts", lowerUnique, {}, kHashNote},
  };
  return kOps;
}

} // namespace sluice::lower
