#include "compiler/schedule/Passes.h"
#include "dialects/exec/ExecOps.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_DELAYLAUNCHESPASS
#include "compiler/schedule/Passes.h.inc"

namespace {
class Delayer {
public:
  void run(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (isa<exec::LaunchOp>(op)) {
        held.insert(&op);
        continue;
      }
      bool waitsForAll =
          op.getNumRegions() > 0 || op.hasTrait<OpTrait::IsTerminator>() || isa<exec::WaitOp>(op);
      while (waitsForAll && !held.empty())
        release(held.back(), &op);
      for (Value operand : op.getOperands())
        release(operand.getDefiningOp(), &op);
    }
  }

private:
  /// Puts a launch that is held before `user`, after those that it waits for, latest first.
  void release(Operation *launch, Operation *user) {
    SmallVector<Operation *> pending = {launch};
    while (!pending.empty()) {
      size_t waiting = pending.size();
      if (Operation *last = pending.back(); held.contains(last))
        for (Value token : cast<exec::LaunchOp>(last).getAfter())
          if (held.contains(token.getDefiningOp()))
            pending.push_back(token.getDefiningOp());
      if (pending.size() > waiting)
        continue;
      if (Operation *ready = pending.pop_back_val(); held.remove(ready))
        ready->moveBefore(user);
    }
  }

  llvm::SetVector<Operation *> held;
};

struct DelayLaunchesPass : impl::DelayLaunchesPassBase<DelayLaunchesPass> {
  void runOnOperation() override {
    getOperation().walk([](Block *block) { Delayer().run(*block); });
  }
};
} // namespace

} // namespace sluice
