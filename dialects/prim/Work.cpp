#include "dialects/prim/Functions.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;

namespace sluice::prim {

/// A polynomial or a division.
static constexpr int64_t kExpensiveCycles = 10;

SmallVector<double> getStaticShape(Value tensor) {
  return llvm::to_vector_of<double>(getTensorType(tensor).getShape());
}

static Work doesNothing(Value result) { return {result}; }
static Work moves(Value result) { return {.stepped = result, .cycles = 1}; }
static Work combines(Value result) { return {.stepped = result, .operations = 1, .cycles = 1}; }

/// A step has a term for each place along the axes of `factor` from `begin` up to `end`.
static Work contracts(Operation *op, Value factor, int64_t begin, int64_t end) {
  Work work = {.stepped = op->getResult(0), .operations = multipliesPairs(op) ? 4 : 2, .cycles = 1};
  for (int64_t axis = begin; axis < end; ++axis)
    work.termAxes.push_back({factor, axis});
  return work;
}

Work BroadcastOp::getWork() { return doesNothing(*this); }
Work ConstantOp::getWork() { return doesNothing(*this); }
Work FromScalarsOp::getWork() { return doesNothing(*this); }
Work IotaOp::getWork() { return doesNothing(*this); }
Work ReshapeOp::getWork() { return doesNothing(*this); }
Work SliceOp::getWork() { return doesNothing(*this); }
Work TransposeOp::getWork() { return doesNothing(*this); }
Work UnpackOp::getWork() { return doesNothing(*this); }

Work ConcatOp::getWork() { return moves(*this); }
Work GatherOp::getWork() { return moves(*this); }
Work PackOp::getWork() { return moves(*this); }
Work PadOp::getWork() { return moves(*this); }
Work ScatterOp::getWork() { return moves(getUpdates()); }

Work ScanOp::getWork() { return combines(*this); }

Work MapOp::getWork() {
  return {.stepped = *this, .operations = 1, .cycles = isExpensive(getFunction()) ? kExpensiveCycles : 1};
}

Work ReduceOp::getWork() {
  Work work = combines(*this);
  for (int64_t axis : getAxes())
    work.termAxes.push_back({getInput(), axis});
  return work;
}

Work PoolOp::getWork() {
  Work work = combines(*this);
  llvm::append_range(work.window, getWindow());
  return work;
}

Work MatMulOp::getWork() { return contracts(*this, getLhs(), getType().getRank() - 1, getType().getRank()); }

Work ConvOp::getWork() { return contracts(*this, getFilter(), 0, getType().getRank() - 1); }

/// A step gives a patch of outputs, from a product at each point.
Work WinogradOp::getWork() {
  Work work = contracts(*this, getTransformed(), 0, 3);
  int64_t side = getTransformed().getType().getDimSize(0) - getFilter().getType().getDimSize(0) + 1;
  work.stepLengths = {1, side, side};
  return work;
}

} // namespace sluice::prim
