#include "compiler/schedule/Lifetimes.h"
#include "compiler/schedule/Passes.h"
#include "dialects/common/Devices.h"
#include "dialects/prim/RuntimeOps.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_DEFERCHECKSPASS
#include "compiler/schedule/Passes.h.inc"

static bool isArithmetic(Operation *op) { return isa<arith::ArithDialect>(op->getDialect()); }

/// The ops of the block whose results end only in its checks, and those checks.
static DenseSet<Operation *> findCheckingOps(Block &block) {
  DenseSet<Operation *> found;
  for (Operation &op : llvm::reverse(block))
    if (isa<CheckOp, ExtractOp>(op) || isArithmetic(&op))
      if (llvm::all_of(op.getUsers(), [&](Operation *user) { return found.contains(user); }))
        found.insert(&op);
  return found;
}

/// Such as a decoder's, which puts each token into a list on the host.
static bool listsDownload(Operation *op) {
  return calls(op, RuntimeOp::OnLists) && llvm::any_of(op->getOperands(), [](Value operand) {
           return isTensor(operand) && !isOnGpu(operand) && skipReshapes(operand).getDefiningOp<TransferOp>();
         });
}

namespace {
class Deferrer {
public:
  void run(Block &block) {
    DenseSet<Operation *> checking = findCheckingOps(block);
    DenseSet<Value> fromGpu;
    SmallVector<Operation *> deferred;
    for (Operation &op : llvm::make_early_inc_range(block)) {
      noteData(&op);
      auto read = dyn_cast<ExtractOp>(op);
      bool waits =
          read ? skipReshapes(read.getInput()).getDefiningOp<TransferOp>() != nullptr
               : llvm::any_of(op.getOperands(), [&](Value operand) { return fromGpu.contains(operand); });
      if (waits && checking.contains(&op)) {
        fromGpu.insert_range(op.getResults());
        deferred.push_back(&op);
      } else if (listsDownload(&op)) {
        deferred.push_back(&op);
      } else if (mustFollow(&op, deferred)) {
        for (Operation *earlier : std::exchange(deferred, {}))
          earlier->moveBefore(&op);
      }
      if (isa<scf::IfOp, scf::WhileOp>(op))
        for (Region &region : op.getRegions())
          for (Block &inner : region)
            run(inner);
    }
  }

private:
  bool isFromData(Value value) const {
    return !isTensor(value) && (isa<BlockArgument>(value) || fromData.contains(value));
  }

  /// A number that only becomes an element can do no harm.
  bool usesData(Operation *op) const {
    auto visit = [&](Operation *inner) {
      bool uses = !isa<FromScalarsOp>(inner) &&
                  llvm::any_of(inner->getOperands(), [&](Value value) { return isFromData(value); });
      return uses ? WalkResult::interrupt() : WalkResult::advance();
    };
    return op->walk(visit).wasInterrupted();
  }

  void noteData(Operation *op) {
    if (isa<ExtractOp, scf::IfOp, scf::WhileOp>(op) || (isArithmetic(op) && usesData(op)))
      fromData.insert_range(op->getResults());
  }

  /// Primitives are safe on any elements, but not with any sizes. The status of a call must not change.
  bool mustFollow(Operation *op, ArrayRef<Operation *> deferred) const {
    if (llvm::any_of(getUsedValues(op),
                     [&](Value value) { return llvm::is_contained(deferred, value.getDefiningOp()); }))
      return true;
    if (auto check = dyn_cast<CheckOp>(op))
      return llvm::any_of(deferred, [&](Operation *earlier) {
        return isa<prim::CallOp>(earlier) ||
               (isa<CheckOp>(earlier) && cast<CheckOp>(earlier).getStatus() != check.getStatus());
      });
    if (isArithmetic(op))
      return false;
    return isa<StoreOp, prim::CallOp, scf::IfOp, scf::WhileOp>(op) || op->hasTrait<OpTrait::IsTerminator>() ||
           usesData(op);
  }

  /// The sizes that have been read from tensors, and what follows from them.
  DenseSet<Value> fromData;
};

struct DeferChecksPass : impl::DeferChecksPassBase<DeferChecksPass> {
  void runOnOperation() override { Deferrer().run(getOperation().front()); }
};
} // namespace

} // namespace sluice
