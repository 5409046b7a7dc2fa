// Ops that compute with the elements of sparse tensors.
#include "compiler/lower/ops/sparse/SparseTensor.h"
#include "compiler/prim/builder/Complex.h"

using namespace mlir;

namespace sluice::lower {

static Results lowerDenseProduct(Node &node) {
  std::optional<SparseTensor> a = SparseTensor::get(node, 0);
  std::optional<Shape> shape = node.shape(2);
  if (!a || !shape || !node.hasRank(3, 2))
    return {};
  if (shape->size() != 2)
    return node.fail("the sparse tensor must be a matrix");
  int64_t outer = node.flag("adjoint_a") ? 1 : 0;
  Tensor values = node.flag("adjoint_a") ? conjugate(a->values) : a->values;
  Tensor b = node.flag("adjoint_b") ? conjugate(node.input(3).transpose({1, 0})) : node.input(3);
  Size depth = node.emit.requireEqual((*shape)[1 - outer], b.size(0), "the inner sizes of the matrices");
  Tensor rows = checkIndices(getColumn(a->indices, outer), (*shape)[outer]);
  Tensor terms = values.insertAxis(1) * b.gather(checkIndices(getColumn(a->indices, 1 - outer), depth), 0);
  Shape product = {(*shape)[outer], b.size(1)};
  countCells(node.emit, product);
  return zerosOf(b, product).scatter(Function::Add, rows, terms);
}

/// Its operands are dense, and only said to hold many zeros.
static Results lowerSparseMatMul(Node &node) {
  if (!node.hasRank(0, 2) || !node.hasRank(1, 2))
    return {};
  return matmul(node.flag("transpose_a") ? node.input(0).transpose({1, 0}) : node.input(0),
                node.flag("transpose_b") ? node.input(1).transpose({1, 0}) : node.input(1));
}

/// Only the dense side broadcasts.
template <Function function>
static Results lowerWithDense(Node &node) {
  Emitter &emit = node.emit;
  std::optional<SparseTensor> x = SparseTensor::get(node, 0);
  if (!x)
    return {};
  Tensor dense = node.input(3);
  emit.require(x->rank() >= dense.rank(), "the dense tensor has more axes than the sparse one");
  if (emit.hasFailed())
    return {};
  Tensor sizes = emit.fromSizes(dense.shape(), x->shape.element(), dense.rank());
  Size first = x->rank() - dense.rank();
  emit.requireAll((sizes == 1) | (sizes == x->shape.slice(0, first, dense.rank())),
                  "the dense tensor cannot be broadcast to the shape of the sparse one");
  x->requireInside();
  Tensor places = ravel(where(sizes == 1, 0, x->indices.slice(1, first, dense.rank())), sizes);
  return map(function, {x->values, flatten(dense).gather(places, 0)});
}

namespace {
/// Two sparse tensors at the indices that either has, with zeros for the elements that one lacks.
struct Aligned {
  SparseTensor first;
  Tensor secondValues;
  Tensor isInBoth;
};
} // namespace

static std::optional<Aligned> align(Node &node) {
  std::optional<SparseTensor> a = SparseTensor::get(node, 0);
  std::optional<SparseTensor> b = SparseTensor::get(node, 3);
  if (!a || !b)
    return std::nullopt;
  node.emit.require(a->rank() > 0, "the sparse tensors must have an axis");
  node.emit.requireAll(a->shape == b->shape.withShape(a->rank(), "the ranks"), "the shapes must be equal");
  a->requireInside();
  b->requireInside();
  Tensor both = concat({a->indices, b->indices}, 0);
  SortedRows sorted = sortRows(both);
  Tensor indices = both.gather(sorted.getFirsts(), 0);
  Tensor places = sorted.getGroupIds();
  auto spread = [&](Tensor values, Size start) {
    return zerosOf(values, indices.size(0))
        .scatter(std::nullopt, places.slice(0, start, values.count()), values);
  };
  return Aligned{{indices, spread(a->values, 0), a->shape},
                 spread(b->values, a->count()),
                 countMembers(places, indices.size(0)) > 1};
}

/// The threshold applies only where two elements meet.
static Results lowerAdd(Node &node) {
  std::optional<Aligned> terms = align(node);
  if (!terms || !node.hasRank(6, 0))
    return {};
  SparseTensor sum = terms->first;
  sum.values = sum.values + terms->secondValues;
  return sum.gather(findTrue((terms->isInBoth == 0) | (abs(sum.values) >= node.input(6)))).toResults();
}

static Results lowerAddGrad(Node &node) {
  if (!node.hasRank(0, 1) || !node.hasRank(1, 2) || !node.hasRank(2, 2) || !node.hasRank(3, 2))
    return {};
  Tensor indices = node.input(3).withSize(0, node.input(0).count(), "the numbers of indices and gradients");
  return {node.input(0).gather(matchRows(node.input(1), indices), 0),
          node.input(0).gather(matchRows(node.input(2), indices), 0)};
}

template <Function function>
static Results lowerExtreme(Node &node) {
  std::optional<Aligned> both = align(node);
  return both ? Results{both->first.indices, map(function, {both->first.values, both->secondValues})}
              : Results();
}

/// Combines the values of each group. Starting from a member spares `Max` an identity.
static Tensor reduceGroups(Function function, Tensor values, Tensor groupIds, Size groupCount) {
  Tensor start = zerosOf(values, groupCount);
  if (function == Function::Max)
    start = start.scatter(std::nullopt, groupIds, values);
  return start.scatter(function, groupIds, values);
}

/// The input without the axes that input 3 names, or with a size of 1 there. Its indices may repeat.
static std::optional<SparseTensor> dropAxes(Node &node) {
  std::optional<SparseTensor> x = SparseTensor::get(node, 0);
  std::optional<Shape> shape = node.shape(2);
  std::optional<Axes> axes = node.constants(3);
  if (!x || !shape || !axes)
    return std::nullopt;
  x->requireInside();
  for (int64_t &axis : *axes)
    axis = node.checkAxis(axis, std::ssize(*shape)).value_or(0);
  Shape columns;
  Shape sizes;
  for (auto [axis, size] : llvm::enumerate(*shape)) {
    bool isDropped = llvm::is_contained(*axes, axis);
    if (isDropped && !node.flag("keep_dims"))
      continue;
    columns.push_back(isDropped ? -1 : static_cast<int64_t>(axis)); // A gather out of range gives zeros.
    sizes.push_back(isDropped ? 1 : size);
  }
  auto toVector = [&](const Shape &list) {
    return node.emit.fromSizes(list, x->shape.element(), std::ssize(list));
  };
  return SparseTensor{x->indices.gather(toVector(columns), 1), x->values, toVector(sizes)};
}

template <Function function>
static Results lowerReduce(Node &node) {
  std::optional<SparseTensor> x = dropAxes(node);
  if (!x)
    return {};
  Shape shape = x->shape.toSizes();
  return reduceGroups(function, x->values, ravel(x->indices, x->shape), countCells(node.emit, shape))
      .reshape(shape);
}

template <Function function>
static Results lowerReduceToSparse(Node &node) {
  std::optional<SparseTensor> x = dropAxes(node);
  if (!x)
    return {};
  SortedRows sorted = sortRows(x->indices);
  Tensor indices = x->indices.gather(sorted.getFirsts(), 0);
  return {indices, reduceGroups(function, x->values, sorted.getGroupIds(), indices.size(0)), x->shape};
}

/// The results are in the order of the sorted indices.
static Results lowerSoftmax(Node &node) {
  std::optional<SparseTensor> given = SparseTensor::get(node, 0);
  if (given)
    node.emit.require(given->rank() >= 2, "the sparse tensor must have at least two axes");
  if (node.emit.hasFailed())
    return {};
  SparseTensor x = given->sorted();
  Tensor rowIds = sortRows(x.indices.slice(1, 0, x.rank() - 1)).getGroupIds();
  auto overRow = [&](Function function, Tensor values) {
    return reduceGroups(function, values, rowIds, x.count()).gather(rowIds, 0);
  };
  Tensor powers = exp(x.values - overRow(Function::Max, x.values));
  return powers / overRow(Function::Add, powers);
}

ArrayRef<OpRecord> getSparseArithmeticOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kAxes = "The rank must be static, and the axes constant";
  static constexpr OpRecord kOps[] = {
      {"SparseAdd", lowerAdd, Widened},
      {"SparseAddGrad", lowerAddGrad},
      {"SparseDenseCwiseAdd", lowerWithDense<Function::Add>, Widened},
      {"SparseDenseCwiseDiv", lowerWithDense<Function::Div>, Widened},
      {"SparseDenseCwiseMul", lowerWithDense<Function::Mul>, Widened},
      {"SparseMatMul", lowerSparseMatMul, Widened | Heavy},
      {"SparseReduceMax", lowerReduce<Function::Max>, Widened, kAxes},
      {"SparseReduceMaxSparse", lowerReduceToSparse<Function::Max>, Widened, kAxes},
      {"SparseReduceSum", lowerReduce<Function::Add>, Widened, kAxes},
      {"SparseReduceSumSparse", lowerReduceToSparse<Function::Add>, Widened, kAxes},
      {"SparseSoftmax", lowerSoftmax, Widened},
      {"SparseSparseMaximum", lowerExtreme<Function::Max>, Widened},
      {"SparseSparseMinimum", lowerExtreme<Function::Min>, Widened},
      {"SparseTensorDenseMatMul", lowerDenseProduct, Widened | Heavy},
  };
  return kOps;
}

} // namespace sluice::lower
