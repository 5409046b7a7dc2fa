#include "compiler/backend/Specializing.h"
#include "compiler/backend/Target.h"
#include "compiler/backend/cpu/Passes.h"
#include "compiler/prim/quantize/Dequantized.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_WIDENINTILESPASS
#include "compiler/backend/cpu/Passes.h.inc"

static Tensor multiplyStoredWeights(Operation *op, Emitter &emitter, const Target &target) {
  if (!isa<MatMulOp, ConvOp>(op))
    return {};
  std::optional<Dequantized> weights = Dequantized::findWeights(op, emitter);
  if (!weights || !weights->hasZerosOf(0))
    return {};
  Type stored = weights->codes.element();
  if (!stored.isSignlessInteger(8) && !stored.isBF16() && !(stored.isF16() && target.widensHalves))
    return {};
  Tensor sums =
      repeatWith(op, {emitter.wrap(op->getOperand(0)), weights->codes}, emitter.builder.getF32Type());
  return getSplatReal(weights->scales.getValue()) == 1.0 ? sums : sums * weights->getChannelScales();
}

namespace {
struct WidenInTilesPass : impl::WidenInTilesPassBase<WidenInTilesPass> {
  void runOnOperation() override {
    Target target = llvm::expectedToOptional(Target::get(getTarget(getOperation()))).value_or(Target());
    rewriteOnCpu(getOperation(),
                 [&](Operation *op, Emitter &emitter) { return multiplyStoredWeights(op, emitter, target); });
  }
};
} // namespace

} // namespace sluice
