#include "compiler/lower/ops/array/Indexing.h"

#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/nn/Xla.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "compiler/prim/builder/Complex.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Functions.h"

using namespace mlir;

namespace sluice::lower {

/// As unsigned numbers, negative indices are the largest, so one maximum finds any that is out of range.
Tensor checkIndices(Tensor indices, Size size) {
  Emitter &emit = indices.getEmitter();
  Type unsigned64 = emit.builder.getIntegerType(64, /*isSigned=*/false);
  Size worst = indices.toIndex().to(unsigned64).reduceAll(Function::Max).toSizes().front();
  emit.require((worst >= 0 && worst < size) || isEqual(indices.count(), 0), "the index {} is not in [0, {})",
               {worst, size});
  return indices;
}

Shape join(ArrayRef<Size> first, ArrayRef<Size> second) {
  Shape both(first);
  both.append(second.begin(), second.end());
  return both;
}

/// Each batch has its own indices. Offsetting them makes one gather of all.
static Tensor gatherInBatches(Tensor x, Tensor indices, int64_t axis, int64_t batchRank) {
  Shape shape = x.shape();
  ArrayRef<Size> outer = ArrayRef(shape).take_front(axis);
  ArrayRef<Size> inner = ArrayRef(shape).drop_front(axis + 1);
  for (int64_t batchAxis = 0; batchAxis < batchRank; ++batchAxis)
    indices = indices.withSize(batchAxis, shape[batchAxis], "the batch sizes of the input and the indices");
  Shape chosen(ArrayRef(indices.shape()).drop_front(batchRank));
  Tensor offsets = x.getEmitter().iota(product(outer));
  offsets = (offsets * offsets.scalar(shape[axis])).reshape(join(outer, Shape(chosen.size(), 1)));
  Shape spread = join(join(outer.take_front(batchRank), Shape(axis - batchRank, 1)), chosen);
  return x.reshape(join(product(outer) * shape[axis], inner))
      .gather(indices.toIndex().reshape(spread) + offsets, 0);
}

Results gather(Node &node, Tensor x, std::optional<int64_t> axis, int64_t batchRank) {
  Tensor indices = node.input(1);
  if (!axis)
    return {};
  batchRank += batchRank < 0 ? indices.rank() : 0;
  if (batchRank < 0 || batchRank > indices.rank() || indices.isReal())
    return node.fail("it needs integer indices, and batch_dims at most their rank");
  // An axis that is known only at run time tries each value, so this must not be a compile error.
  node.emit.require(batchRank <= *axis, "batch_dims must be at most the axis");
  if (node.emit.hasFailed())
    return {};
  indices =
      xla::compiles(node) ? xla::clampIndices(indices, x.size(*axis)) : checkIndices(indices, x.size(*axis));
  return batchRank == 0 ? x.gather(indices, *axis) : gatherInBatches(x, indices, *axis, batchRank);
}

static Results lowerGather(Node &node) {
  Tensor x = node.input(0);
  return node.inputs().size() > 2 ? gather(node, x, node.axis(2, x.rank()), node.integer("batch_dims"))
                                  : gather(node, x, node.checkAxis(0, x.rank()), 0);
}

namespace {
/// The last axis of some indices addresses the first axes of a tensor, which count as one axis of rows.
struct Rows {
  Tensor numbers;
  Size count;
  Shape shape;
};
} // namespace

/// A row whose coordinates are out of range is an error, or is -1 if the node ignores bad indices. XLA reads
/// the nearest row instead, and writes none.
static std::optional<Rows> findRows(Node &node, Tensor indices, ArrayRef<Size> shape, bool reads) {
  std::optional<int64_t> depth = indices.size(-1).getKnown();
  StringRef policy = node.has("bad_indices_policy") ? node.text("bad_indices_policy") : "";
  if (!depth || *depth > std::ssize(shape))
    (void)node.fail(
        "the last size of the indices must be static, and at most the rank of the indexed tensor");
  else if (!llvm::is_contained({"", "DEFAULT", "ERROR", "IGNORE"}, policy))
    (void)node.fail("the bad_indices_policy '{0}' is unknown", policy);
  if (!depth || node.emit.hasFailed())
    return std::nullopt;
  Shape outer(ArrayRef(indices.shape()).drop_back());
  Tensor numbers = node.emit.integer(0).broadcastTo(outer);
  for (int64_t axis = 0; axis < *depth; ++axis) {
    Tensor coordinates = indices.toIndex().slice(indices.rank() - 1, axis, 1).reshape(outer);
    Tensor size = node.emit.integer(shape[axis]);
    if (reads && xla::compiles(node))
      coordinates = xla::clampIndices(coordinates, shape[axis]);
    numbers = policy == "IGNORE" || xla::compiles(node)
                  ? where((numbers >= 0) & (coordinates >= 0) & (coordinates < size),
                          numbers * size + coordinates, -1)
                  : numbers * size + checkIndices(coordinates, shape[axis]);
  }
  return Rows{numbers, product(shape.take_front(*depth)), Shape(shape.drop_front(*depth))};
}

Results gatherNd(Node &node, Tensor x) {
  if (x.rank() == 0)
    return node.fail("a scalar cannot be indexed");
  std::optional<Rows> rows = node.hasRankAtLeast(1, 1) && node.fixSize(1, -1, x.rank())
                                 ? findRows(node, node.input(1), x.shape(), /*reads=*/true)
                                 : std::nullopt;
  return rows ? x.reshape(join(rows->count, rows->shape)).gather(rows->numbers, 0) : Results();
}

static Results lowerGatherNd(Node &node) { return gatherNd(node, node.input(0)); }

/// To add strings is to join them. The rows that are skipped go to a last one, which is dropped.
static Tensor appendToRows(Node &node, Tensor x, const Rows &rows, Tensor updates) {
  Size width = product(rows.shape);
  Tensor numbers = flatten(where(rows.numbers < 0, node.emit.integer(rows.count), rows.numbers));
  Tensor parts = concat({x.reshape({rows.count, width}), updates.reshape({numbers.count(), width})}, 0);
  return callFor(x.element(), {rows.count + 1, width}, "string_join_segments",
                 {makeText(node, ""), parts, concat({node.emit.iota(rows.count), numbers}, 0)},
                 {.cannotFail = true})
      .slice(0, 0, rows.count)
      .reshape(x.shape());
}

/// Without a function, the rows are replaced.
static Results scatter(Node &node, std::optional<Function> function, Tensor x, const Rows &rows,
                       size_t input) {
  Shape expected = join(rows.numbers.shape(), rows.shape);
  if (!node.hasRank(input, std::ssize(expected)))
    return {};
  Tensor updates =
      node.input(input).withShape(expected, "the sizes of the updates and of the rows that they go to");
  if (function == Function::Add && isString(x.element()))
    return appendToRows(node, x, rows, updates);
  auto combine = [&](std::optional<Function> how, Tensor into, Tensor values) {
    return into.reshape(join(rows.count, rows.shape))
        .scatter(how, rows.numbers, values)
        .reshape(into.shape());
  };
  if (function == Function::Sub && x.element().isInteger(1)) // Each true update flips the element.
    return (combine(Function::Add, x.toIndex(), updates.toIndex()) & 1) != 0;
  if (function && x.element().isInteger(1)) // On bools, "or" and "and".
    function = function == Function::Add || function == Function::Max ? Function::Max : Function::Min;
  return combine(function, x, updates);
}

/// The rank of the updates tells how many coordinates an index has.
Results scatterAtIndices(Node &node, std::optional<Function> function, Tensor x, size_t indices) {
  if (!node.hasRankAtLeast(indices, 1))
    return {};
  Tensor coordinates = node.input(indices);
  int64_t rowRank = node.input(indices + 1).rank() - (coordinates.rank() - 1);
  if (rowRank < 0 || rowRank > x.rank())
    return node.fail("the rank of the updates does not fit the indices and the indexed tensor");
  coordinates =
      coordinates.withSize(-1, x.rank() - rowRank, "the length of an index and what the updates need");
  std::optional<Rows> rows = findRows(node, coordinates, x.shape(), /*reads=*/false);
  return rows ? scatter(node, function, x, *rows, indices + 1) : Results();
}

static Results lowerScatterNd(Node &node) {
  std::optional<Shape> shape = node.shape(2);
  return shape ? scatterAtIndices(node, Function::Add, node.input(1).scalar(0.0).broadcastTo(*shape), 0)
               : Results();
}

template <Function function>
static Results lowerTensorScatter(Node &node) {
  return scatterAtIndices(node, function, node.input(0), 1);
}

static Results lowerTensorScatterUpdate(Node &node) {
  return scatterAtIndices(node, std::nullopt, node.input(0), 1);
}

/// A negative segment is dropped. An empty one gets the identity, or for an extreme the last finite value.
template <Function function>
static Results lowerUnsortedSegment(Node &node) {
  Tensor data = node.input(0);
  Tensor segments = node.input(1).toIndex();
  std::optional<Size> count = node.size(2);
  if (isString(data.element()))
    return node.fail("it is not defined on strings");
  if (!count || !node.hasRankAtLeast(0, segments.rank()))
    return {};
  Rows rows{segments, node.emit.requireNonNegative(*count, "the number of segments"),
            Shape(ArrayRef(data.shape()).drop_front(segments.rank()))};
  Size largest = segments.reduceAll(Function::Max).toSizes().front();
  node.emit.require(xla::compiles(node) || largest < rows.count, "the segment {} is not in [0, {})",
                    {largest, rows.count});
  TypedAttr empty = prim::getIdentity(function, realPart(data).element());
  if (auto real = dyn_cast<FloatAttr>(empty); real && real.getValue().isInfinity())
    empty = FloatAttr::get(real.getType(),
                           APFloat::getLargest(real.getValue().getSemantics(), real.getValue().isNegative()));
  return scatter(node, function,
                 node.emit.scalar(empty).to(data.element()).broadcastTo(join(rows.count, rows.shape)), rows,
                 0);
}

static Results lowerOneHot(Node &node) {
  Tensor indices = node.input(0);
  std::optional<Size> depth = node.size(1);
  std::optional<int64_t> axis = node.checkAxis(node.integer("axis"), indices.rank() + 1);
  if (!depth || !axis || !node.hasRank(2, 0) || !node.hasRank(3, 0))
    return {};
  Tensor classes =
      node.emit.iota(node.emit.requireNonNegative(*depth, "the depth")).alongAxis(*axis, indices.rank() + 1);
  return where(indices.toIndex().insertAxis(*axis) == classes, node.input(2), node.input(3));
}

/// A running count gives each true element its row, and a scatter puts its position there.
Tensor findTrue(Tensor isTrue) {
  Emitter &emit = isTrue.getEmitter();
  Size count =
      emit.requireNonNegative(isTrue.toIndex().reduceAll(Function::Add).toSizes().front(), "the count");
  Tensor all = emit.iota(isTrue.count());
  Tensor rows = where(isTrue, isTrue.toIndex().scan(Function::Add, 0) - 1, -1);
  return all.scalar(0.0).broadcastTo(count).scatter(std::nullopt, rows, all);
}

static Results lowerWhere(Node &node) {
  Tensor x = node.input(0);
  Tensor positions = findTrue(flatten(x.element().isInteger(1) ? x : x != 0)).insertAxis(1);
  Shape shape = x.shape();
  Shape strides;
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    strides.push_back(product(ArrayRef(shape).drop_front(axis + 1)));
  return map(Function::Rem, {positions / node.emit.fromSizes(strides, positions.element(), x.rank()),
                             node.emit.fromSizes(shape, positions.element(), x.rank())});
}

static Results lowerTopK(Node &node) {
  std::optional<Size> k = node.has("k") ? Size(node.integer("k")) : node.size(1);
  if (!k || !node.hasRankAtLeast(0, 1))
    return {};
  Tensor x = node.input(0);
  node.emit.require(*k >= 0 && *k <= x.size(-1), "k must be from 0 to the last size, {}, but is {}",
                    {x.size(-1), *k});
  Shape shape = x.shape();
  shape.back() = *k;
  Tensor wide = x.isReal() || x.element().isInteger(64) ? x : x.toIndex();
  Tensor indices = node.emit.call("top_k", wide, {{node.emit.builder.getI64Type(), shape}}).front();
  return {gatherInBatches(x, indices, x.rank() - 1, x.rank() - 1), indices.to(node.outputType(1))};
}

/// The indices are rows of coordinates, or for one axis a vector or a scalar.
static Results scatterSparse(Node &node, std::optional<Function> function, Tensor dense, Tensor values) {
  Tensor indices = node.input(0).toIndex();
  if (indices.rank() > 2 || values.rank() > 1)
    return node.fail("the indices must be a matrix, and the values a vector");
  Size count = indices.rank() == 0 ? 1 : indices.size(0);
  indices = indices.reshape({count, indices.rank() == 2 ? indices.size(1) : 1})
                .withSize(1, dense.rank(), "the length of an index and the rank");
  Tensor positions = indices.scalar(0.0).broadcastTo(count);
  for (auto [axis, size] : llvm::enumerate(dense.shape()))
    positions = positions * positions.scalar(size) +
                checkIndices(indices.slice(1, static_cast<int64_t>(axis), 1).reshape(count), size);
  if (node.flag("validate_indices")) {
    Size pairs = maximum(count - 1, 0);
    node.emit.requireAll(positions.slice(0, 0, pairs) < positions.slice(0, 1, pairs),
                         "the indices must be in order, and without repeats");
  }
  values = values.rank() == 0 ? values.broadcastTo(count)
                              : values.withShape(count, "the numbers of values and indices");
  return dense.reshape(dense.count()).scatter(function, positions, values).reshape(dense.shape());
}

static Results lowerSparseToDense(Node &node) {
  std::optional<Shape> shape = node.shape(1);
  return shape && node.hasRank(3, 0)
             ? scatterSparse(node, std::nullopt, node.input(3).broadcastTo(*shape), node.input(2))
             : Results();
}

static Results lowerSparseTensorDenseAdd(Node &node) {
  std::optional<Shape> shape = node.sizes(2, node.input(3).rank());
  if (!shape)
    return {};
  return scatterSparse(node, Function::Add, node.input(3).withShape(*shape, "the sizes of the two terms"),
                       node.input(1));
}

/// A target that is out of range, or whose row is not finite, is in no top.
static Results lowerInTopK(Node &node) {
  std::optional<Size> k = node.has("k") ? Size(node.integer("k")) : node.size(2);
  if (!k || !node.hasRank(0, 2) || !node.hasRank(1, 1))
    return {};
  Tensor scores = node.input(0);
  Tensor targets = node.input(1).toIndex().withShape(scores.size(0), "the numbers of targets and rows");
  Tensor isValid = (targets >= 0) & (targets < targets.scalar(scores.size(1)));
  Tensor own = gatherInBatches(scores, where(isValid, targets, 0), 1, 1);
  Tensor better = (scores > own.insertAxis(1)).toIndex().reduce(Function::Add, 1);
  return isValid & (abs(scores) < INFINITY).reduce(Function::Min, 1) & (better < better.scalar(*k));
}

ArrayRef<OpRecord> getIndexingOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kTopNote = "Computed by the runtime library";
  static constexpr OpRecord kOps[] = {
      {"Gather", lowerGather, PassesText},
      {"GatherNd", lowerGatherNd, PassesText},
      {"GatherV2", lowerGather, axisIn(2) | PassesText},
      {"InTopK", lowerInTopK, takesRanks(2, 1)},
      {"InTopKV2", lowerInTopK, takesRanks(2, 1)},
      {"OneHot", lowerOneHot},
      {"ScatterNd", lowerScatterNd},
      {"ScatterNdNonAliasingAdd", lowerTensorScatter<Function::Add>, Widened | aliasOf("TensorScatterAdd")},
      {"SparseTensorDenseAdd", lowerSparseTensorDenseAdd, Widened},
      {"SparseToDense", lowerSparseToDense},
      {"TensorScatterAdd", lowerTensorScatter<Function::Add>, Widened},
      {"TensorScatterMax", lowerTensorScatter<Function::Max>, Widened},
      {"TensorScatterMin", lowerTensorScatter<Function::Min>, Widened},
      {"TensorScatterSub", lowerTensorScatter<Function::Sub>, Widened},
      {"TensorScatterUpdate", lowerTensorScatterUpdate},
      {"TopK", lowerTopK, Widened, kTopNote},
      {"TopKV2", lowerTopK, Widened, kTopNote},
      {"UnsortedSegmentMax", lowerUnsortedSegment<Function::Max>},
      {"UnsortedSegmentMin", lowerUnsortedSegment<Function::Min>},
      {"UnsortedSegmentProd", lowerUnsortedSegment<Function::Mul>, Widened},
      {"UnsortedSegmentSum", lowerUnsortedSegment<Function::Add>, Widened},
      {"Where", lowerWhere, Selects},
  };
  return kOps;
}

} // namespace sluice::lower
