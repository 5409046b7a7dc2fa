#include "compiler/backend/Specializing.h"
#include "compiler/backend/Target.h"
#include "compiler/backend/cpu/Passes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_PAIRFACTORSPASS
#include "compiler/backend/cpu/Passes.h.inc"

/// In a smaller product, making the pairs takes about as long as they save.
static constexpr int64_t kLeastSize = 32;

/// Each element of the first half of `axis` goes with one of the second, so that both are plain loads.
static Tensor makePairs(Tensor x, int64_t axis) {
  Builder builder(x.getValue().getContext());
  Size half = floorDiv(x.size(axis), 2);
  auto getBits = [&](Size start) {
    Tensor rounded = x.slice(axis, start, half).to(builder.getBF16Type());
    return map(Function::Bitcast, {rounded}, builder.getIntegerType(16, /*isSigned=*/false))
        .to(builder.getIntegerType(32, /*isSigned=*/false));
  };
  return getBits(0) | map(Function::Shl, {getBits(half), 16});
}

static void pairFactors(Operation *op, Emitter &emitter) {
  auto conv = dyn_cast<ConvOp>(op);
  if ((!isa<MatMulOp>(op) && (!conv || conv.getGroups() != 1)) || op->getOperand(1).getDefiningOp<UnpackOp>())
    return;
  Tensor left = emitter.wrap(op->getOperand(0));
  Tensor right = emitter.wrap(op->getOperand(1));
  int64_t depth = right.size(-2).getStatic();
  if (!right.element().isF32() || depth < kLeastSize || depth % 2 != 0 ||
      right.size(-1).getStatic() < kLeastSize)
    return;
  op->setOperand(0, makePairs(left, left.rank() - 1).getValue());
  op->setOperand(1, makePairs(right, right.rank() - 2).getValue());
}

namespace {
struct PairFactorsPass : impl::PairFactorsPassBase<PairFactorsPass> {
  void runOnOperation() override {
    TargetAttr target = getTarget(getOperation());
    std::optional<Target> processor = llvm::expectedToOptional(Target::get(target));
    if (target.getPrecision() != Precision::Bf16 || target.hasGpu() || !processor || !processor->wantsPairs)
      return;
    rewritePrimitives(getOperation(), [](Operation *op, Emitter &emitter) {
      pairFactors(op, emitter);
      return Tensor();
    });
  }
};
} // namespace

} // namespace sluice
