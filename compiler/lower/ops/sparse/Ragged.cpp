// Ragged tensors: flat values, and for each ragged axis a partition of them into rows.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/sparse/Groups.h"

using namespace mlir;

namespace sluice::lower {

namespace {
struct Partition {
  Tensor lengths;
  Members members;
};
} // namespace

static bool areVectors(Node &node, size_t begin, size_t end) {
  return llvm::all_of(llvm::seq(begin, end), [&](size_t input) { return node.hasRank(input, 1); });
}

/// The lengths of the rows on each level, outermost first.
static SmallVector<Tensor> getNestedLengths(ArrayRef<Tensor> nestedSplits, Size valueCount) {
  SmallVector<Tensor> levels(nestedSplits.size());
  Size members = valueCount;
  for (size_t level = levels.size(); level-- > 0; members = levels[level].count())
    levels[level] = getLengths(nestedSplits[level], members);
  return levels;
}

static SmallVector<Partition> partitionBySplits(ArrayRef<Tensor> nestedSplits, Size valueCount) {
  SmallVector<Tensor> levels = getNestedLengths(nestedSplits, valueCount);
  SmallVector<Partition> partitions;
  for (auto [level, lengths] : llvm::enumerate(levels))
    partitions.push_back(
        {lengths, listMembers(lengths, level + 1 < levels.size() ? levels[level + 1].count() : valueCount)});
  return partitions;
}

static Partition partitionByRowIds(Tensor rowIds, Size rowCount) {
  rowIds = checkIndices(rowIds.toIndex(), rowCount);
  requireSorted(rowIds, "the row ids");
  Tensor lengths = countMembers(rowIds, rowCount);
  return {lengths, {rowIds, rowIds.getEmitter().iota(rowIds.count()) - getStarts(lengths).gather(rowIds, 0)}};
}

/// Those of `RaggedTensorToTensor`, from input 3 on. Empty after an error.
static SmallVector<Partition> readPartitions(Node &node) {
  auto kinds =
      llvm::to_vector(cast<ArrayAttr>(node.get("row_partition_types")).getAsValueRange<StringAttr>());
  size_t input = 3;
  std::optional<Size> rowCount;
  if (!kinds.empty() && kinds.size() + input == node.inputs().size() && kinds.front() == "FIRST_DIM_SIZE") {
    rowCount = node.emit.requireNonNegative(node.size(input++).value_or(0), "the number of rows");
    kinds.erase(kinds.begin());
  }
  if (kinds.size() + input != node.inputs().size() || !areVectors(node, input, node.inputs().size()))
    return {};
  SmallVector<Partition> partitions;
  for (auto [level, kind] : llvm::enumerate(kinds)) {
    Tensor given = node.input(input + level);
    Size members = node.input(1).size(0);
    if (level + 1 < kinds.size() && kind == "ROW_SPLITS")
      members = findLargest(given);
    if (kind == "ROW_SPLITS")
      partitions.push_back(partitionBySplits(given, members).front());
    else if (kind == "VALUE_ROWIDS" && rowCount)
      partitions.push_back(partitionByRowIds(given, *rowCount));
    else
      return {};
    if (rowCount)
      node.emit.requireEqual(*rowCount, partitions.back().lengths.count(), "the numbers of rows");
    rowCount = partitions.back().members.groupIds.count();
  }
  return partitions;
}

/// Level by level, it finds the place of each row in the result, or -1 for one that is cut off.
static Results lowerToTensor(Node &node) {
  Emitter &emit = node.emit;
  SmallVector<Partition> partitions =
      node.hasRankAtLeast(1, 1) ? readPartitions(node) : SmallVector<Partition>();
  if (partitions.empty())
    return node.fail("it needs ROW_SPLITS, or FIRST_DIM_SIZE and then VALUE_ROWIDS, with a tensor for each");
  Tensor values = node.input(1);
  int64_t rank = std::ssize(partitions) + values.rank();
  std::optional<Shape> wanted = node.input(0).rank() == 0 ? Shape(rank, -1) : node.sizes(0, rank);
  if (!wanted || node.input(2).rank() >= values.rank())
    return node.fail("the default value must have fewer axes than the values");

  Shape shape;
  auto addAxis = [&](Size needed) {
    Size given = (*wanted)[shape.size()];
    shape.push_back(emit.requireNonNegative(select(isEqual(given, -1), needed, given), "a size"));
    return emit.integer(shape.back());
  };
  Tensor places = emit.iota(partitions.front().lengths.count());
  places = where(places < addAxis(places.count()), places, -1);
  for (const auto &[lengths, members] : partitions) {
    Tensor width = addAxis(findLargest(lengths));
    Tensor parents = places.gather(members.groupIds, 0);
    places = where((parents >= 0) & (members.positions < width), parents * width + members.positions, -1);
  }
  Shape inner = getRowShape(values);
  for (auto [size, given] : llvm::zip_equal(inner, ArrayRef(*wanted).take_back(inner.size())))
    emit.require(isEqual(given, -1) || isEqual(given, size), "values with a size of {} do not fit one of {}",
                 {size, given});
  countCells(emit, join(shape, inner));
  return node.input(2)
      .broadcastTo(join(product(shape), inner))
      .scatter(std::nullopt, places, values.withSize(0, places.count(), "the numbers of values and row ids"))
      .reshape(join(shape, inner));
}

static Results lowerToSparse(Node &node) {
  Emitter &emit = node.emit;
  size_t levels = node.inputs().size() - 1;
  if (levels == 0 || !areVectors(node, 0, levels) || !node.hasRankAtLeast(levels, 1))
    return node.fail("it needs row splits");
  Tensor values = node.inputs().back();
  SmallVector<Partition> partitions = partitionBySplits(node.inputs().drop_back(), values.size(0));
  Shape shape = {partitions.front().lengths.count()};
  Tensor indices = emit.iota(shape.front()).insertAxis(1);
  auto addAxis = [&](const Members &members, Size size) {
    indices = concat({indices.gather(members.groupIds, 0), members.positions.insertAxis(1)}, 1);
    shape.push_back(size);
  };
  for (const auto &[lengths, members] : partitions)
    addAxis(members, findLargest(lengths));
  for (Size size : getRowShape(values))
    addAxis(listMembers(emit.integer(size).broadcastTo(indices.size(0)), indices.size(0) * size), size);
  return {indices, flatten(values), emit.fromSizes(shape, indices.element(), std::ssize(shape))};
}

static Results lowerGather(Node &node) {
  Emitter &emit = node.emit;
  size_t levels = node.inputs().size() - 2;
  Tensor indices = node.inputs().back();
  if (levels == 0 || std::cmp_not_equal(node.outputs.size(), indices.rank() + levels))
    return node.fail("its ragged ranks do not agree with the rank of the indices");
  if (!areVectors(node, 0, levels) || !node.hasRankAtLeast(levels, 1))
    return {};
  Tensor values = node.input(levels);
  SmallVector<Tensor> nestedLengths = getNestedLengths(node.inputs().take_front(levels), values.size(0));
  Tensor rows = flatten(checkIndices(indices, nestedLengths.front().count())).toIndex();

  Results results;
  Shape shape = indices.shape();
  for (int64_t axis = 1; axis < indices.rank(); ++axis)
    results.push_back(emit.iota(product(ArrayRef(shape).take_front(axis)) + 1) * emit.integer(shape[axis]));
  for (auto [splits, allLengths] : llvm::zip(node.inputs(), nestedLengths)) {
    Tensor lengths = allLengths.gather(rows, 0);
    Members members = listMembers(lengths);
    rows = splits.toIndex().gather(rows, 0).gather(members.groupIds, 0) + members.positions;
    results.push_back(getSplits(lengths));
  }
  // A scalar index picks one row, which is no axis of the result.
  if (indices.rank() == 0)
    results.erase(results.begin());
  for (Tensor &splits : results)
    splits = splits.to(node.input(0).element());
  results.push_back(values.gather(rows, 0));
  return results;
}

static Results lowerRange(Node &node) {
  Emitter &emit = node.emit;
  std::optional<Size> rows;
  for (Tensor input : node.inputs()) {
    if (input.rank() > 1)
      return node.fail("the starts, limits and deltas must be scalars or vectors");
    if (input.rank() == 1)
      rows = emit.requireEqual(rows.value_or(input.count()), input.count(), "the lengths of the vectors");
  }
  auto getVector = [&](size_t index) {
    Tensor input = node.input(index);
    return input.rank() == 0 ? input.broadcastTo(rows.value_or(1)) : input.reshape(*rows);
  };
  Tensor starts = getVector(0);
  Tensor limits = getVector(1);
  Tensor deltas = getVector(2);
  emit.requireAll(deltas != 0, "a delta is 0");
  Tensor lengths;
  if (starts.isReal()) {
    lengths = max(map(Function::Ceil, {(limits - starts) / deltas}), 0);
  } else {
    Tensor distances = (limits.toIndex() - starts.toIndex()) * sign(deltas.toIndex());
    lengths = where(distances > 0, (distances - 1) / abs(deltas.toIndex()) + 1, 0);
  }
  emit.requireAll(lengths <= INT32_MAX, "a range is too long");
  lengths = lengths.toIndex();
  auto [rowIds, positions] = listMembers(lengths);
  return {getSplits(lengths).to(node.outputType()),
          starts.gather(rowIds, 0) + positions.to(starts.element()) * deltas.gather(rowIds, 0)};
}

ArrayRef<OpRecord> getRaggedOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"RaggedGather", lowerGather},
      {"RaggedRange", lowerRange, Widened},
      {"RaggedTensorToSparse", lowerToSparse},
      {"RaggedTensorToTensor", lowerToTensor},
  };
  return kOps;
}

} // namespace sluice::lower
