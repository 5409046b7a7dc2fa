// Ops that move the elements of sparse tensors, and their gradients.
#include "compiler/lower/ops/sparse/SparseTensor.h"

using namespace mlir;

namespace sluice::lower {

static Results lowerReorder(Node &node) {
  std::optional<SparseTensor> x = SparseTensor::get(node, 0);
  if (!x)
    return {};
  SparseTensor sorted = x->sorted();
  return {sorted.indices, sorted.values};
}

static Results lowerReshape(Node &node) {
  Emitter &emit = node.emit;
  if (!node.hasRank(0, 2) || !node.hasRank(1, 1) || !node.hasRank(2, 1))
    return {};
  Tensor from = node.input(1);
  Tensor wanted = node.input(2);
  Tensor indices = node.input(0).withSize(1, from.count(), "the lengths of an index and the shape");
  Tensor isOpen = wanted == -1;
  Tensor cells = from.reduceAll(Function::Mul);
  Tensor known = where(isOpen, 1, wanted).reduceAll(Function::Mul);
  Tensor openCount = isOpen.toIndex().reduceAll(Function::Add);
  emit.requireAll(from >= 0, "a size is negative");
  emit.requireAll((wanted >= -1) & (openCount <= (known > 0).toIndex()),
                  "the new sizes must not be negative, but for one -1 that the others determine");
  Tensor to = where(isOpen, cells / known, wanted);
  Size count = emit.requireEqual(readSize(cells), readSize(to.reduceAll(Function::Mul)),
                                 "the numbers of elements of the two shapes");
  emit.require(count > 0 || isEqual(indices.size(0), 0), "a tensor with a size of 0 cannot have elements");
  return {unravel(ravel(indices, from), to), to};
}

/// Gives each empty row one element, at its start. The other elements keep their order within their rows.
static Results fillEmptyRows(Node &node, Tensor indices, Tensor values, Size rowCount) {
  if (!node.hasRank(3, 0))
    return {};
  rowCount = node.emit.requireNonNegative(rowCount, "the number of rows");
  Tensor rowIds = checkIndices(getColumn(indices, 0), rowCount);
  Tensor counts = countMembers(rowIds, rowCount);
  Tensor lengths = max(counts, 1);
  Tensor places = getStarts(lengths).gather(rowIds, 0) + findDistinct(rowIds).repeats;
  Tensor allRowIds = listMembers(lengths).groupIds;
  Tensor rowStarts =
      allRowIds.insertAxis(1).pad(indices.scalar(0.0), {0, 0}, {allRowIds.count(), indices.size(1)});
  return {rowStarts.scatter(std::nullopt, places, indices),
          node.input(3).broadcastTo(allRowIds.shape()).scatter(std::nullopt, places, values), counts == 0,
          places};
}

static Results lowerFillEmptyRows(Node &node) {
  std::optional<SparseTensor> x = SparseTensor::get(node, 0);
  if (!x)
    return {};
  node.emit.require(x->rank() > 0, "the sparse tensor must have an axis");
  return fillEmptyRows(node, x->indices, x->values, readSize(x->shape.gather(node.emit.integer(0), 0)));
}

static Results lowerRaggedFillEmptyRows(Node &node) {
  std::optional<Size> rowCount = node.size(2);
  if (!rowCount || !node.hasRank(0, 1) || !node.hasRank(1, 1))
    return {};
  Tensor values = node.input(1).withShape(node.input(0).shape(), "the numbers of values and row ids");
  Results results = fillEmptyRows(node, node.input(0).insertAxis(1), values, *rowCount);
  if (!results.empty())
    results.front() = flatten(results.front());
  return results;
}

static Results lowerFillEmptyRowsGrad(Node &node) {
  if (!node.hasRank(0, 1) || !node.hasRank(1, 1))
    return {};
  Tensor gradient = node.input(1);
  Tensor places = checkIndices(node.input(0), gradient.count());
  Tensor ofFilled = gradient.scatter(std::nullopt, places, zerosOf(gradient, places.shape()));
  return {gradient.gather(places, 0), ofFilled.reduceAll(Function::Add)};
}

/// A vector of bools that marks an axis, which may count from the end.
static Tensor markAxis(Emitter &emit, Size axis, Size rank) {
  emit.require(axis >= -rank && axis < rank, "there is no axis {} in a tensor of rank {}", {axis, rank});
  return emit.iota(rank) == emit.integer(select(axis < 0, axis + rank, axis));
}

static Results lowerConcat(Node &node) {
  size_t count = node.inputs().size() / 3;
  std::optional<SparseTensor> first = count > 0 ? SparseTensor::get(node, 0, count) : std::nullopt;
  if (!first)
    return node.fail("it needs an input");
  Tensor isAxis = markAxis(node.emit, node.integer("concat_dim"), first->rank());
  Tensor shape = where(isAxis, 0, first->shape);
  SmallVector<Tensor> indices;
  SmallVector<Tensor> values;
  for (size_t index = 0; index < count; ++index) {
    std::optional<SparseTensor> part = SparseTensor::get(node, index, count);
    if (!part)
      return {};
    Tensor sizes = part->shape.withShape(first->rank(), "the ranks");
    node.emit.requireAll(isAxis | (sizes == shape), "the sizes beside the axis must be equal");
    indices.push_back(part->indices.reshape({part->count(), first->rank()}) + where(isAxis, shape, 0));
    values.push_back(part->values);
    shape = shape + where(isAxis, sizes, 0);
  }
  return SparseTensor{concat(indices, 0), concat(values, 0), shape}.sorted().toResults();
}

/// The window may reach past the end.
static SparseTensor cutWindow(const SparseTensor &x, Tensor starts, Tensor sizes) {
  SparseTensor shifted{x.indices - starts, x.values, max(min(sizes, x.shape - starts), 0)};
  return shifted.gather(
      findTrue(((shifted.indices >= 0) & (shifted.indices < sizes)).reduce(Function::Min, 1)));
}

static Results lowerSlice(Node &node) {
  std::optional<SparseTensor> x = SparseTensor::get(node, 0);
  if (!x || !node.hasRank(3, 1) || !node.hasRank(4, 1))
    return {};
  Tensor starts = node.input(3).withShape(x->rank(), "the number of starts and the rank");
  Tensor sizes = node.input(4).withShape(x->rank(), "the number of sizes and the rank");
  node.emit.requireAll((starts >= 0) & (sizes >= 0), "the starts and the sizes must not be negative");
  return cutWindow(*x, starts, sizes).toResults();
}

static Results lowerSliceGrad(Node &node) {
  if (!node.hasRank(0, 1) || !node.hasRank(1, 2) || !node.hasRank(2, 1) || !node.hasRank(3, 2))
    return {};
  Size rank = node.input(1).size(1);
  Tensor sliced =
      node.input(3).withShape({node.input(0).count(), rank}, "the sizes of the slice and its gradient");
  Tensor starts = node.input(2).withShape(rank, "the number of starts and the rank");
  return node.input(0).gather(matchRows(node.input(1), sliced + starts), 0);
}

/// If the parts cannot be equal, the first ones are longer.
static Results lowerSplit(Node &node) {
  std::optional<Size> axis = node.size(0);
  std::optional<SparseTensor> x = SparseTensor::get(node, 1);
  if (!axis || !x)
    return {};
  x->requireInside();
  int64_t count = node.integer("num_split");
  Tensor isAxis = markAxis(node.emit, *axis, x->rank());
  Size length = readSize(where(isAxis, x->shape, 0).reduceAll(Function::Add));
  node.emit.require(count >= 1 && length >= count, "a size of {} cannot be split in {}", {length, count});
  auto getStart = [&](int64_t part) {
    return node.emit.integer(floorDiv(length, count) * part + minimum(floorMod(length, count), part));
  };
  Results results(3 * count);
  for (int64_t index = 0; index < count; ++index) {
    SparseTensor part = cutWindow(*x, where(isAxis, getStart(index), 0),
                                  where(isAxis, getStart(index + 1) - getStart(index), x->shape));
    results[index] = part.indices;
    results[count + index] = part.values;
    results[2 * count + index] = part.shape;
  }
  return results;
}

ArrayRef<OpRecord> getSparseOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"RaggedFillEmptyRows", lowerRaggedFillEmptyRows},
      {"RaggedFillEmptyRowsGrad", lowerFillEmptyRowsGrad, Widened},
      {"SparseConcat", lowerConcat},
      {"SparseFillEmptyRows", lowerFillEmptyRows},
      {"SparseFillEmptyRowsGrad", lowerFillEmptyRowsGrad, Widened},
      {"SparseReorder", lowerReorder},
      {"SparseReshape", lowerReshape},
      {"SparseSlice", lowerSlice},
      {"SparseSliceGrad", lowerSliceGrad},
      {"SparseSplit", lowerSplit},
  };
  return kOps;
}

} // namespace sluice::lower
