#include "compiler/backend/Specializing.h"
#include "compiler/backend/cpu/Passes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_JOINSHORTROWSPASS
#include "compiler/backend/cpu/Passes.h.inc"

/// Rows of at most this length leave most of a vector empty.
static constexpr int64_t kLongestShortRow = 4;
/// Joined rows are worth another pass over memory if they are at least so long.
static constexpr int64_t kShortestJoinedRow = 64;
static constexpr int64_t kLongestJoinedRow = 1 << 16;
static constexpr int kMostMapsTakenAlong = 8;

static bool isShort(RankedTensorType type) {
  ArrayRef<int64_t> shape = type.getShape();
  return shape.size() > 2 && !ShapedType::isDynamicShape(shape.take_back(2)) && shape.back() > 1 &&
         shape.back() <= kLongestShortRow;
}

static bool isWorthJoining(RankedTensorType type) {
  int64_t joined = isShort(type) ? llvm::product_of(type.getShape().take_back(2)) : 0;
  return joined >= kShortestJoinedRow && joined <= kLongestJoinedRow;
}

static Shape joinLastAxes(Shape shape) {
  Size last = shape.pop_back_val();
  shape.back() = shape.back() * last;
  return shape;
}

static Tensor joinRows(Tensor tensor) { return tensor.reshape(joinLastAxes(tensor.shape())); }

/// Null if it would have to be repeated in full.
static Tensor joinBroadcast(BroadcastOp op, Emitter &emitter) {
  Shape whole = emitter.wrap(op).shape();
  Shape compact(whole.size(), 1);
  for (int64_t axis : op.getAxes())
    compact[axis] = whole[axis];
  bool variesAlongRows = product(ArrayRef(compact).take_back(2)) != 1;
  if (!op.getStretch().empty() || (variesAlongRows && product(ArrayRef(compact).drop_back(2)) != 1))
    return {};
  Tensor input = emitter.wrap(op.getInput()).reshape(compact);
  if (variesAlongRows)
    llvm::copy(ArrayRef(whole).take_back(2), compact.end() - 2);
  return joinRows(input.broadcastTo(compact)).broadcastTo(joinLastAxes(whole));
}

/// The maps that only `op` needs come along, unless they give codes, which are the smallest thing to keep in
/// memory.
static Tensor joinMap(MapOp op, Emitter &emitter, int depth = 0) {
  SmallVector<Operand> operands;
  for (Value input : op.getInputs()) {
    auto inner = input.getDefiningOp<MapOp>();
    Tensor operand;
    if (auto broadcast = input.getDefiningOp<BroadcastOp>())
      operand = joinBroadcast(broadcast, emitter);
    else if (inner && input.hasOneUse() && inner->getBlock() == op->getBlock() &&
             inner.getFunction() != Function::Saturate && depth < kMostMapsTakenAlong)
      operand = joinMap(inner, emitter, depth + 1);
    if (!operand && input.getDefiningOp<BroadcastOp>())
      return {};
    operands.push_back(operand ? operand : joinRows(emitter.wrap(input)));
  }
  return map(op.getFunction(), operands, op.getType().getElementType());
}

static Tensor joinGather(GatherOp op, Emitter &emitter) {
  Tensor input = emitter.wrap(op.getInput());
  auto axis = static_cast<int64_t>(op.getAxis());
  return axis + 2 < input.rank() ? joinRows(input).gather(emitter.wrap(op.getIndices()), axis) : Tensor();
}

/// It is a copy of its own in any case, so any gain in the length of its rows counts.
static Tensor joinTranspose(TransposeOp op, Emitter &emitter) {
  ArrayRef<int64_t> order = op.getPermutation();
  int64_t rank = std::ssize(order);
  if (!isShort(op.getType()) || order.take_back(2) != ArrayRef(getAxisRange(rank - 2, rank)) ||
      !op.getInput().getDefiningOp<ReshapeOp>())
    return {};
  return joinRows(emitter.wrap(op.getInput())).transpose(order.drop_back()).reshape(emitter.wrap(op).shape());
}

/// `joined` has the results of this pass, in their old shapes.
static Tensor joinShortRows(Operation *op, Emitter &emitter, DenseSet<Value> &joined) {
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return joinTranspose(transpose, emitter);
  bool followsJoined =
      isa<MapOp>(op) && llvm::any_of(op->getOperands(), [&](Value input) { return joined.contains(input); });
  if ((!followsJoined && !isa<GatherOp>(op)) || !isWorthJoining(getTensorType(op->getResult(0))))
    return {};
  Tensor result = followsJoined ? joinMap(cast<MapOp>(op), emitter) : joinGather(cast<GatherOp>(op), emitter);
  if (!result)
    return {};
  result = result.reshape(emitter.wrap(op->getResult(0)).shape());
  joined.insert(result.getValue());
  return result;
}

namespace {
struct JoinShortRowsPass : impl::JoinShortRowsPassBase<JoinShortRowsPass> {
  void runOnOperation() override {
    DenseSet<Value> joined;
    rewriteOnCpu(getOperation(),
                 [&](Operation *op, Emitter &emitter) { return joinShortRows(op, emitter, joined); });
  }
};
} // namespace

} // namespace sluice
