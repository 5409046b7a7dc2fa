#include "compiler/prim/builder/Cleanup.h"
#include "compiler/prim/builder/Rewriting.h"
#include "compiler/prim/simplify/Passes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_FOLDINTOWEIGHTSPASS
#include "compiler/prim/simplify/Passes.h.inc"

namespace {
/// The ops after a contraction, which together compute `result * scale + shift`.
struct Chain : ChannelAffine {
  using ChannelAffine::ChannelAffine;

  SmallVector<MapOp> steps;
  /// For each step, its operand that leads back to the contraction.
  SmallVector<unsigned> positions;
};
} // namespace

static Chain followChain(Value result) {
  int64_t channels = getTensorType(result).getShape().back();
  Chain chain(channels);
  while (result.hasOneUse()) {
    OpOperand &use = *result.use_begin();
    Operation *user = use.getOwner();
    auto step = dyn_cast<MapOp>(user);
    auto reshape = dyn_cast<ReshapeOp>(user);
    bool keepsChannels = reshape && endsInChannels(reshape, channels);
    if (!keepsChannels && !(step && chain.append(step, use.getOperandNumber())))
      break;
    if (step) {
      chain.steps.push_back(step);
      chain.positions.push_back(use.getOperandNumber());
    }
    result = user->getResult(0);
  }
  return chain;
}

static void foldInto(Operation *contraction) {
  auto weights = contraction->getOperand(1).getDefiningOp<ConstantOp>();
  if (!weights || !isa<FloatType>(weights.getType().getElementType()) ||
      weights.getType().getNumElements() == 0)
    return;
  Chain chain = followChain(contraction->getResult(0));
  // A lone step costs nothing in the kernel's epilogue, and would cost a copy of weights that others share.
  if (chain.steps.size() < 2)
    return;
  if (chain.scales) {
    Emitter emitter(contraction);
    contraction->setOperand(
        1, (emitter.wrap(weights) * makeChannels(chain.scale, emitter.wrap(weights))).getValue());
  }
  for (auto [step, position] : llvm::zip_equal(chain.steps, chain.positions)) {
    Emitter emitter(step);
    Tensor result = emitter.wrap(step.getInputs()[position]);
    if (step == chain.steps.back() && chain.shifts)
      result = result + makeChannels(chain.shift, result);
    step.replaceAllUsesWith(result.getValue());
  }
}

namespace {
struct FoldIntoWeightsPass : impl::FoldIntoWeightsPassBase<FoldIntoWeightsPass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (isa<Contraction>(op))
        foldInto(op);
    });
    eraseDeadOps(getOperation().front());
  }
};
} // namespace

} // namespace sluice
