// How often each number occurs in each row, as a sparse tensor.
#include "compiler/lower/ops/sparse/SparseTensor.h"

using namespace mlir;

namespace sluice::lower {

/// `rowIds` has the row of each of the values. A vector has no `rows`, and its ids are 0.
static Results countByRow(Node &node, Tensor values, Tensor rowIds, std::optional<Size> rows) {
  Emitter &emit = node.emit;
  values = flatten(values).toIndex().withShape(rowIds.shape(), "the numbers of values and indices");
  Tensor weights = flatten(node.inputs().back());
  emit.require(isEqual(weights.count(), 0) || isEqual(weights.count(), values.count()),
               "there are {} weights for {} values", {weights.count(), values.count()});
  emit.requireAll(values >= 0, "the values must not be negative");
  int64_t limit = node.integer("maxlength");
  Tensor kept = findTrue(limit > 0 ? values < emit.integer(limit) : values >= 0);
  Tensor pairs = concat({rowIds.insertAxis(1), values.insertAxis(1)}, 1).gather(kept, 0);
  SortedRows sorted = sortRows(pairs);
  Tensor indices = pairs.gather(sorted.getFirsts(), 0);
  Tensor terms = where(emit.integer(weights.count()) == 0, 1, weights.gather(kept, 0));
  Tensor sums = zerosOf(terms, indices.size(0)).scatter(Function::Add, sorted.getGroupIds(), terms);
  if (node.flag("binary_output"))
    sums = sums.zeros() + 1;
  Size width =
      limit >= 0 ? limit : maximum(findLargest(getColumn(indices, 1)) + 1, node.integer("minlength"));
  if (!rows)
    return {indices.slice(1, 1, 1), sums, emit.fromSizes(width, indices.element(), 1)};
  return {indices, sums, emit.fromSizes({*rows, width}, indices.element(), 2)};
}

static Results lowerDenseCount(Node &node) {
  Tensor x = node.input(0);
  if (x.rank() == 1)
    return countByRow(node, x, node.emit.integer(0).broadcastTo(x.count()), std::nullopt);
  if (!node.hasRank(0, 2))
    return {};
  return countByRow(node, x, flatten(node.emit.iota(x.size(0)).insertAxis(1).broadcastTo(x.shape())),
                    x.size(0));
}

static Results lowerRaggedCount(Node &node) {
  if (!node.hasRank(0, 1))
    return {};
  Size count = node.input(1).count();
  Tensor lengths = getLengths(node.input(0), count);
  return countByRow(node, node.input(1), listMembers(lengths, count).groupIds, lengths.count());
}

static Results lowerSparseCount(Node &node) {
  std::optional<SparseTensor> x = node.fixSize(2, 0, 2) ? SparseTensor::get(node, 0) : std::nullopt;
  std::optional<Shape> shape = x ? node.shape(2) : std::nullopt;
  if (!x || !shape || shape->empty() || shape->size() > 2)
    return node.fail("it counts in a vector or a matrix");
  if (shape->size() == 1)
    return countByRow(node, x->values, node.emit.integer(0).broadcastTo(x->count()), std::nullopt);
  return countByRow(node, x->values, checkIndices(getColumn(x->indices, 0), shape->front()), shape->front());
}

ArrayRef<OpRecord> getCountOps() {
  static constexpr OpRecord kOps[] = {
      {"DenseCountSparseOutput", lowerDenseCount},
      {"RaggedCountSparseOutput", lowerRaggedCount},
      {"SparseCountSparseOutput", lowerSparseCount},
  };
  return kOps;
}

} // namespace sluice::lower
