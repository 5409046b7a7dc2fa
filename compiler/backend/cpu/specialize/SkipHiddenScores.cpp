#include "compiler/backend/Specializing.h"
#include "compiler/backend/cpu/Passes.h"
#include "compiler/backend/cpu/specialize/Attention.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_SKIPHIDDENSCORESPASS
#include "compiler/backend/cpu/Passes.h.inc"

static Tensor skipHiddenScores(MatMulOp mixing, Emitter &emitter) {
  std::optional<cpu::LongAttention> attention = cpu::LongAttention::find(mixing.getLhs());
  if (!attention || !attention->mayHideKeys() || !mixing.getType().hasStaticShape() ||
      !mixing.getLhs().hasOneUse())
    return {};
  Tensor values = emitter.wrap(mixing.getRhs());
  SmallVector<Tensor> parts;
  // Even a weight of 0 would pass on a value that is not finite.
  for (const cpu::Band &band : attention->findBands(cpu::findLargestMagnitude(values) * 0))
    parts.push_back(matmul(attention->getWeights(band, emitter), band.cutKeys(values)));
  return concat(parts, values.rank() - 2);
}

namespace {
struct SkipHiddenScoresPass : impl::SkipHiddenScoresPassBase<SkipHiddenScoresPass> {
  void runOnOperation() override {
    rewriteOnCpu(getOperation(), [](Operation *op, Emitter &emitter) {
      auto product = dyn_cast<MatMulOp>(op);
      return product ? skipHiddenScores(product, emitter) : Tensor();
    });
  }
};
} // namespace

} // namespace sluice
