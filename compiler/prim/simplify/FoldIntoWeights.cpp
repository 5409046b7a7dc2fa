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
struct Chain {
  Channels scale;
  Channels shift;
  SmallVector<MapOp> steps;
  /// For each step, its operand that leads back to the contraction.
  SmallVector<unsigned> positions;
  bool scales = false;
  bool shifts = false;
};
} // namespace

/// Folding must neither make nor hide an Inf or a NaN, so the numbers have to stay far from float's limits.
static bool isModerate(double number) { return std::fabs(number) < 1e15; }

static bool appendStep(Chain &chain, MapOp step, unsigned position) {
  Function function = step.getFunction();
  bool scales = function == Function::Mul || (function == Function::Div && position == 0);
  bool shifts = function == Function::Add || (function == Function::Sub && position == 0);
  std::optional<Channels> numbers =
      scales || shifts ? readChannels(step.getInputs()[1 - position], std::ssize(chain.scale)) : std::nullopt;
  if (!numbers)
    return false;
  Chain longer = chain;
  for (auto [number, scale, shift] : llvm::zip_equal(*numbers, longer.scale, longer.shift)) {
    double factor = function == Function::Div ? 1 / number : number;
    scale *= scales ? factor : 1;
    shift = scales ? shift * factor : shift + (function == Function::Sub ? -number : number);
    if (!isModerate(scale) || !isModerate(shift))
      return false;
  }
  longer.steps.push_back(step);
  longer.positions.push_back(position);
  longer.scales |= scales;
  longer.shifts |= shifts;
  chain = std::move(longer);
  return true;
}

static Chain followChain(Value result) {
  int64_t channels = getTensorType(result).getShape().back();
  Chain chain{.scale = Channels(channels, 1), .shift = Channels(channels, 0)};
  while (result.hasOneUse()) {
    OpOperand &use = *result.use_begin();
    Operation *user = use.getOwner();
    auto step = dyn_cast<MapOp>(user);
    auto reshape = dyn_cast<ReshapeOp>(user);
    bool keepsChannels = reshape && endsInChannels(reshape, channels);
    if (!keepsChannels && !(step && appendStep(chain, step, use.getOperandNumber())))
      break;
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
