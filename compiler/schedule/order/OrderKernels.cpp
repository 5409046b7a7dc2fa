#include "compiler/schedule/Lifetimes.h"
#include "compiler/schedule/Passes.h"
#include "dialects/prim/Messages.h"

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
      if (changesState(&op))
        break;
      if (isSizeOp(&op) && llvm::all_of(op.getOperands(), [&](Value operand) { return isReady(operand); }))
        order.insert(&op);
    }
    SmallVector<Operation *> kernels;
    for (Operation &op : block) {
      if (isa<prim::FusionOp>(op))
        kernels.push_back(&op);
      if (prim::calls(&op, prim::RuntimeOp::WaitsForProcesses))
        finishAll(std::exchange(kernels, {}));
      if (auto store = dyn_cast<prim::StoreOp>(op))
        finishReaders(store);
      if (op.hasTrait<OpTrait::IsTerminator>() || !isMemoryEffectFree(&op))
        scheduleWithOperands(&op);
      if (auto load = dyn_cast<prim::LoadOp>(op))
        loaded[load.getVariableAttr()].push_back(load);
    }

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
  bool isReady(Value value) const {
    Operation *op = value.getDefiningOp();
    return !op || op->getBlock() != &block || order.contains(op);
  }

  /// The ops still to be scheduled, with the latest, and so the deepest, at the back.
  SmallVector<Operation *> getAwaited(Operation *op) const {
    SmallVector<Operation *> awaited;
    for (Value value : getUsedValues(op))
      if (!isReady(value))
        awaited.push_back(value.getDefiningOp());
    sortByPosition(awaited);
    return awaited;
  }

  void sortByPosition(MutableArrayRef<Operation *> ops) const {
    llvm::sort(ops, [&](Operation *a, Operation *b) { return positions.at(a) < positions.at(b); });
  }

  /// Once nothing else needs a variable's old value, its update can overwrite it.
  void finishReaders(prim::StoreOp store) {
    SmallVector<Operation *> readers;
    SmallVector<Value> views = std::exchange(loaded[store.getVariableAttr()], {});
    while (!views.empty()) {
      for (Operation *user : views.pop_back_val().getUsers()) {
        Operation *reader = block.findAncestorOpInBlock(*user);
        if (isa<prim::ReshapeOp>(reader))
          views.push_back(reader->getResult(0));
        else if (positions.at(reader) < positions.at(store))
          readers.push_back(reader);
      }
    }
    sortByPosition(readers);
    llvm::erase(readers, prim::skipReshapes(store.getValue()).getDefiningOp());
    finishAll(readers);
  }

  void finishAll(ArrayRef<Operation *> ops) {
    for (Operation *op : ops)
      if (!order.contains(op))
        scheduleWithOperands(op);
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
  /// For each variable, its loads since its last store.
  DenseMap<Attribute, SmallVector<Value>> loaded;
};

struct OrderKernelsPass : impl::OrderKernelsPassBase<OrderKernelsPass> {
  void runOnOperation() override {
    getOperation().walk([](Block *block) {
      if (!isa<prim::FusionOp>(block->getParentOp()))
        Scheduler(*block).run();
    });
  }
};
} // namespace

} // namespace sluice
