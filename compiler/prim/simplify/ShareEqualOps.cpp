#include "compiler/prim/simplify/Passes.h"

#include <unordered_set>

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_SHAREEQUALOPSPASS
#include "compiler/prim/simplify/Passes.h.inc"

namespace {
struct HashOp {
  size_t operator()(Operation *op) const {
    return OperationEquivalence::computeHash(op, OperationEquivalence::directHashValue,
                                             OperationEquivalence::ignoreHashValue,
                                             OperationEquivalence::IgnoreLocations);
  }
};

struct AreEqual {
  bool operator()(Operation *a, Operation *b) const {
    return OperationEquivalence::isEquivalentTo(a, b, OperationEquivalence::IgnoreLocations);
  }
};
} // namespace

/// `visible` holds the ops before the block, and does so again afterwards.
static void share(Block &block, std::unordered_set<Operation *, HashOp, AreEqual> &visible) {
  SmallVector<Operation *> added;
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
    if (isa<scf::IfOp, scf::WhileOp>(op))
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          share(inner, visible);
    if (op.getNumRegions() > 0 || !isMemoryEffectFree(&op))
      continue;
    if (auto [earlier, isNew] = visible.insert(&op); isNew) {
      added.push_back(&op);
    } else {
      op.replaceAllUsesWith(*earlier);
      op.erase();
    }
  }
  for (Operation *op : added)
    visible.erase(op);
}

namespace {
struct ShareEqualOpsPass : impl::ShareEqualOpsPassBase<ShareEqualOpsPass> {
  void runOnOperation() override {
    std::unordered_set<Operation *, HashOp, AreEqual> visible;
    share(getOperation().front(), visible);
  }
};
} // namespace

} // namespace sluice
