// Ops whose data says where elements go.
#include "compiler/lower/OpTable.h"
#include "dialects/prim/Functions.h"

using namespace mlir;

namespace sluice::lower {

static Tensor toIndex(Tensor indices) { return indices.to(indices.getEmitter().builder.getI64Type()); }

/// As unsigned numbers, negative indices are the largest, so one maximum finds any that is out of range.
static Tensor checkIndices(Tensor indices, Size size) {
  Emitter &emit = indices.getEmitter();
  Type unsigned64 = emit.builder.getIntegerType(64, /*isSigned=*/false);
  Size worst = toIndex(indices).to(unsigned64).reduceAll(Function::Max).toSizes().front();
  emit.require((worst >= 0 && worst < size) || isEqual(indices.count(), 0), "the index {} is not in [0, {})",
               {worst, size});
  return indices;
}

static Shape join(ArrayRef<Size> first, ArrayRef<Size> second) {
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
      .gather(toIndex(indices).reshape(spread) + offsets, 0);
}

static Results lowerGather(Node &node) {
  Tensor x = node.input(0);
  Tensor indices = node.input(1);
  bool isV2 = node.inputs().size() > 2;
  std::optional<int64_t> axis = isV2 ? node.axis(2, x.rank()) : node.checkAxis(0, x.rank());
  if (!axis)
    return {};
  int64_t batchRank = isV2 ? node.integer("batch_dims") : 0;
  batchRank += batchRank < 0 ? indices.rank() : 0;
  if (batchRank < 0 || batchRank > std::min(*axis, indices.rank()) || indices.isReal())
    return node.fail("it needs integer indices, and batch_dims at most the axis and the rank of the indices");
  checkIndices(indices, x.size(*axis));
  return batchRank == 0 ? x.gather(indices, *axis) : gatherInBatches(x, indices, *axis, batchRank);
}

namespace {
/// The last axis of some indices addresses the first axes of a tensor, which count as one axis of rows.
struct Rows {
  Tensor numbers;
  Size count;
  Shape shape;
};
} // namespace

static std::optional<Rows> findRows(Node &node, size_t input, ArrayRef<Size> shape) {
  if (!node.hasRankAtLeast(input, 1))
    return std::nullopt;
  Tensor indices = toIndex(node.input(input));
  std::optional<int64_t> depth = indices.size(-1).getKnown();
  if (!depth || *depth > std::ssize(shape)) {
    (void)node.fail(
        "the last size of the indices must be static, and at most the rank of the indexed tensor");
    return std::nullopt;
  }
  Shape outer(ArrayRef(indices.shape()).drop_back());
  Tensor numbers = indices.scalar(0.0).broadcastTo(outer);
  for (int64_t axis = 0; axis < *depth; ++axis) {
    Tensor coordinates = checkIndices(indices.slice(indices.rank() - 1, axis, 1).reshape(outer), shape[axis]);
    numbers = numbers * numbers.scalar(shape[axis]) + coordinates;
  }
  return Rows{numbers, product(shape.take_front(*depth)), Shape(shape.drop_front(*depth))};
}

static Results lowerGatherNd(Node &node) {
  Tensor x = node.input(0);
  std::optional<Rows> rows = node.hasRankAtLeast(0, 1) ? findRows(node, 1, x.shape()) : std::nullopt;
  return rows ? x.reshape(join(rows->count, rows->shape)).gather(rows->numbers, 0) : Results();
}

/// Without a function, the rows are replaced.
static Results scatter(Node &node, std::optional<Function> function, Tensor x, const Rows &rows,
                       size_t input) {
  Shape expected = join(rows.numbers.shape(), rows.shape);
  if (!node.hasRank(input, std::ssize(expected)))
    return {};
  if (function && !prim::accepts(*function, x.element()))
    function = function == Function::Add ? Function::Max : Function::Min; // On bools, "or" and "and".
  Size length = product(rows.shape);
  Size count = rows.numbers.count();
  Tensor updates =
      node.input(input).withShape(expected, "the sizes of the updates and of the rows that they go to");
  auto attribute = function ? prim::FunctionAttr::get(x.element().getContext(), *function) : nullptr;
  return node.emit
      .create<prim::ScatterOp>(
          x.element(), {rows.count, length}, attribute, x.reshape({rows.count, length}).getValue(),
          rows.numbers.reshape(count).getValue(), updates.reshape({count, length}).getValue())
      .reshape(x.shape());
}

static Results scatterAtIndices(Node &node, std::optional<Function> function, Tensor x, size_t indices) {
  std::optional<Rows> rows = findRows(node, indices, x.shape());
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
  Tensor segments = toIndex(node.input(1));
  std::optional<Size> count = node.size(2);
  if (!count || !node.hasRankAtLeast(0, segments.rank()))
    return {};
  Rows rows{segments, node.emit.requireNonNegative(*count, "the number of segments"),
            Shape(ArrayRef(data.shape()).drop_front(segments.rank()))};
  Size largest = segments.reduceAll(Function::Max).toSizes().front();
  node.emit.require(largest < rows.count, "the segment {} is not in [0, {})", {largest, rows.count});
  TypedAttr empty = prim::getIdentity(function, data.element());
  if (auto real = dyn_cast<FloatAttr>(empty); real && real.getValue().isInfinity())
    empty = FloatAttr::get(real.getType(),
                           APFloat::getLargest(real.getValue().getSemantics(), real.getValue().isNegative()));
  return scatter(node, function, node.emit.scalar(empty).broadcastTo(join(rows.count, rows.shape)), rows, 0);
}

static Results lowerOneHot(Node &node) {
  Tensor indices = node.input(0);
  std::optional<Size> depth = node.size(1);
  std::optional<int64_t> axis = node.checkAxis(node.integer("axis"), indices.rank() + 1);
  if (!depth || !axis || !node.hasRank(2, 0) || !node.hasRank(3, 0))
    return {};
  Tensor classes =
      node.emit.iota(node.emit.requireNonNegative(*depth, "the depth")).alongAxis(*axis, indices.rank() + 1);
  return where(toIndex(indices).insertAxis(*axis) == classes, node.input(2), node.input(3));
}

/// A running count gives each true element its row, and a scatter puts its position there.
static Results lowerWhere(Node &node) {
  Tensor x = node.input(0);
  Tensor isTrue = x.to(node.emit.builder.getI1Type()).reshape(x.count());
  Size count =
      node.emit.requireNonNegative(toIndex(isTrue).reduceAll(Function::Add).toSizes().front(), "the count");
  Tensor all = node.emit.iota(x.count());
  Tensor rows = where(isTrue, toIndex(isTrue).scan(Function::Add, 0) - 1, -1);
  Tensor positions = node.emit.create<prim::ScatterOp>(all.element(), {count, 1}, nullptr,
                                                       all.scalar(0.0).broadcastTo({count, 1}).getValue(),
                                                       rows.getValue(), all.insertAxis(1).getValue());
  Shape shape = x.shape();
  Shape strides;
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    strides.push_back(product(ArrayRef(shape).drop_front(axis + 1)));
  return map(Function::Rem, {positions / node.emit.fromSizes(strides, all.element(), x.rank()),
                             node.emit.fromSizes(shape, all.element(), x.rank())});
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
  Tensor wide = x.isReal() || x.element().isInteger(64) ? x : toIndex(x);
  Tensor indices = node.emit.call("top_k", wide, {{node.emit.builder.getI64Type(), shape}}).front();
  return {gatherInBatches(x, indices, x.rank() - 1, x.rank() - 1), indices.to(node.outputType(1))};
}

ArrayRef<Lowering> getIndexingOps() {
  using enum Inputs;
  static constexpr Lowering kOps[] = {
      {"Gather", lowerGather},
      {"GatherNd", lowerGatherNd},
      {"GatherV2", lowerGather},
      {"OneHot", lowerOneHot},
      {"ScatterNd", lowerScatterNd, Widened},
      {"TensorScatterAdd", lowerTensorScatter<Function::Add>, Widened},
      {"TensorScatterMax", lowerTensorScatter<Function::Max>, Widened},
      {"TensorScatterMin", lowerTensorScatter<Function::Min>, Widened},
      {"TensorScatterUpdate", lowerTensorScatterUpdate},
      {"TopK", lowerTopK, Widened},
      {"TopKV2", lowerTopK, Widened},
      {"UnsortedSegmentMax", lowerUnsortedSegment<Function::Max>},
      {"UnsortedSegmentMin", lowerUnsortedSegment<Function::Min>},
      {"UnsortedSegmentProd", lowerUnsortedSegment<Function::Mul>, Widened},
      {"UnsortedSegmentSum", lowerUnsortedSegment<Function::Add>, Widened},
      {"Where", lowerWhere},
  };
  return kOps;
}

} // namespace sluice::lower
