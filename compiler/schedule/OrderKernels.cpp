#include "compiler/schedule/Passes.h"
#include "compiler/schedule/Storage.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_ORDERKERNELSPASS
#include "compiler/schedule/Passes.h.inc"

namespace {
class Scheduler {
public:
  explicit Scheduler(Block &block) : block(block) {
    for (Operation &op : block)
      positions.try_emplace(&op, positions.size());
  }

  void run() {
    for (Operation &op : block) {
      if (isa<prim::StoreOp>(op))
        break;
      if (isSizeOp(&op) && llvm::all_of(op.getOperands(), [&](Value operand) { return isReady(operand); }))
        order.insert(&op);
    }
    for (Operation &op : block)
      if (op.hasTrait<OpTrait::IsTerminator>() || !isMemoryEffectFree(&op))
        scheduleWithOperands(&op);

    SmallVector<Operation *> unused;
    for (Operation &op : llvm::reverse(block))
      if (!order.contains(&op))
        unused.push_back(&op);
    for (Operation *op : unused)
      op->erase();
    for (Operation *op : order)
      op->moveBefore(&block, block.end());
  }

private:
  bool isReady(Value value) const { return !value.getDefiningOp() || order.contains(value.getDefiningOp()); }

  /// The ops still to be scheduled, with the latest, and so the deepest, at the back.
  SmallVector<Operation *> getAwaited(Operation *op) const {
    SmallVector<Operation *> awaited;
    for (Value value : getUsedValues(op))
      if (!isReady(value))
        awaited.push_back(value.getDefiningOp());
    llvm::sort(awaited, [&](Operation *a, Operation *b) { return positions.at(a) < positions.at(b); });
    return awaited;
  }

  void scheduleWithOperands(Operation *target) {
    SmallVector<std::pair<Operation *, SmallVector<Operation *>>> stack = {{target, getAwaited(target)}};
    while (!stack.empty()) {
      auto &[op, awaited] = stack.back();
      if (awaited.empty()) {
        order.insert(op);
        stack.pop_back();
      } else if (Operation *next = awaited.pop_back_val(); !order.contains(next)) {
        stack.emplace_back(next, getAwaited(next));
      }
    }
  }

  Block &block;
  DenseMap<Operation *, size_t> positions;
  llvm::SetVector<Operation *> order;
};

struct OrderKernelsPass : impl::OrderKernelsPassBase<OrderKernelsPass> {
  void runOnOperation() override { Scheduler(getOperation().front()).run(); }
};
} // namespace

} // namespace sluice
