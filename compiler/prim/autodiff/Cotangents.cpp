#include "compiler/prim/autodiff/Cotangents.h"

#include "compiler/prim/builder/Lists.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::autodiff {

Tensor Cotangents::get(Value value) {
  Sum &sum = sums[value];
  if (isList(value)) {
    if (!sum.dense)
      sum.dense = makeList(emit, 0, runtime::kGrows | runtime::kAccumulates, -1, emit.integer(-1));
    return sum.dense;
  }
  Shape shape = replay.getShape(value);
  sum.dense = sum.dense ? sum.dense.reshape(shape)
                        : emit.scalar(getTensorType(value).getElementType(), 0).broadcastTo(shape);
  for (auto [indices, rows] : std::exchange(sum.rows, {}))
    sum.dense = sum.dense.scatter(Function::Add, indices, rows);
  return sum.dense;
}

void Cotangents::add(Value value, Tensor term) {
  Tensor &dense = sums[value].dense;
  if (!dense) {
    dense = term;
  } else if (isList(value)) {
    dense = {emit, emit.callAllocating("list_add", {dense, term}, term.getType()).front()};
  } else {
    Shape shape = replay.getShape(value);
    dense = dense.reshape(shape) + term.reshape(shape);
  }
}

void Cotangents::addRows(Value value, Tensor indices, Tensor rows) {
  sums[value].rows.emplace_back(indices, rows);
}

void Cotangents::pass(Value from, Value to) {
  Sum sum = sums.lookup(from);
  if (sum.dense)
    add(to, sum.dense);
  llvm::append_range(sums[to].rows, sum.rows);
}

void Cotangents::addPacked(Value value, Value packed) {
  add(value, hasExtents(packed) ? Tensor(emit, packed)
                                : emit.create<ReshapeOp>(getTensorType(value).getElementType(),
                                                         replay.getShape(value), packed));
}

} // namespace sluice::autodiff
