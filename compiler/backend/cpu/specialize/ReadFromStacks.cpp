#include "compiler/backend/Specializing.h"
#include "compiler/backend/cpu/Passes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_READFROMSTACKSPASS
#include "compiler/backend/cpu/Passes.h.inc"

/// The uses of `part` that a slice of `stack` could take over. Empty unless those are all but `stackUse`.
static SmallVector<OpOperand *> findLaterReads(ConcatOp part, Operation *stackUse, ConcatOp stack) {
  SmallVector<OpOperand *> reads;
  for (OpOperand &use : part->getUses()) {
    Operation *user = use.getOwner();
    if (user == stackUse)
      continue;
    if (!isa<Primitive>(user) || isa<ReshapeOp>(user) || user->getBlock() != stack->getBlock() ||
        !stack->isBeforeInBlock(user))
      return {};
    reads.push_back(&use);
  }
  return reads;
}

static void readFromStack(ConcatOp stack) {
  Emitter emitter(stack->getNextNode());
  auto axis = static_cast<int64_t>(stack.getAxis());
  Size start = 0;
  for (Value input : stack.getInputs()) {
    Size length = emitter.wrap(input).size(axis);
    Operation *stackUse = isUnitReshape(input.getDefiningOp()) ? input.getDefiningOp() : stack;
    auto part = (stackUse == stack ? input : stackUse->getOperand(0)).getDefiningOp<ConcatOp>();
    if (part && (stackUse == stack || input.hasOneUse()))
      for (OpOperand *read : findLaterReads(part, stackUse, stack))
        read->set(
            emitter.wrap(stack).slice(axis, start, length).reshape(emitter.wrap(part).shape()).getValue());
    start = start + length;
  }
}

namespace {
struct ReadFromStacksPass : impl::ReadFromStacksPassBase<ReadFromStacksPass> {
  void runOnOperation() override {
    if (getTarget(getOperation()).hasGpu())
      return;
    getOperation().walk([](ConcatOp stack) {
      if (stack.isLeading() && stack.getType().getElementType().isF32())
        readFromStack(stack);
    });
  }
};
} // namespace

} // namespace sluice
