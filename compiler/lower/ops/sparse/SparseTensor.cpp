#include "compiler/lower/ops/sparse/SparseTensor.h"

using namespace mlir;

namespace sluice::lower {

std::optional<SparseTensor> SparseTensor::get(Node &node, size_t first, size_t step) {
  if (!node.hasRank(first, 2) || !node.hasRank(first + step, 1) || !node.hasRank(first + 2 * step, 1))
    return std::nullopt;
  Tensor indices = node.input(first).toIndex();
  Tensor values = node.input(first + step);
  Tensor shape = node.input(first + 2 * step);
  Size count = node.emit.requireEqual(indices.size(0), values.count(), "the numbers of indices and values");
  Size rank = node.emit.requireEqual(indices.size(1), shape.count(), "the lengths of an index and the shape");
  if (node.emit.hasFailed())
    return std::nullopt;
  return SparseTensor{indices.reshape({count, rank}), values.reshape(count), shape.reshape(rank)};
}

SparseTensor SparseTensor::pick(Tensor dense, Tensor positions) {
  Tensor shape = dense.getEmitter().fromSizes(dense.shape(), positions.element(), dense.rank());
  return {unravel(positions, shape), flatten(dense).gather(positions, 0), shape};
}

void SparseTensor::requireInside() const {
  indices.getEmitter().requireAll((indices >= 0) & (indices < shape), "an index is outside the dense shape");
}

void SparseTensor::requireOrdered() const {
  Emitter &emit = indices.getEmitter();
  SortedRows rows = sortRows(indices);
  emit.requireAll(rows.isNew & (rows.order == emit.iota(count())),
                  "the indices must be in order, and without repeats");
}

SparseTensor SparseTensor::gather(Tensor numbers) const {
  return {indices.gather(numbers, 0), values.gather(numbers, 0), shape};
}

static Tensor getStrides(Tensor shape) {
  return shape.reverse(0).scan(Function::Mul, 0).pad(shape.scalar(1.0), Size(1), shape.shape()).reverse(0);
}

Tensor ravel(Tensor indices, Tensor shape) { return (indices * getStrides(shape)).reduce(Function::Add, 1); }

Tensor unravel(Tensor positions, Tensor shape) {
  return map(Function::Rem, {positions.insertAxis(1) / getStrides(shape), shape});
}

} // namespace sluice::lower
