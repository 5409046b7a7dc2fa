#include "compiler/backend/cpu/specialize/SmallWeights.h"

#include "compiler/backend/Specializing.h"

using namespace mlir;

namespace sluice::cpu {

/// Fewer stay in the first-level cache anyway.
static constexpr int64_t kLeastWeightsToNarrow = 4096;

Tensor narrowExactly(Tensor weights, const Target &target) {
  auto constant = weights.getValue().getDefiningOp<prim::ConstantOp>();
  if (!constant || !weights.element().isF32() || constant.getType().getNumElements() < kLeastWeightsToNarrow)
    return weights;
  Builder builder(constant);
  for (Type half : {builder.getF16Type(), builder.getBF16Type()}) {
    if ((half.isF16() && !target.widensHalves) || !isExactIn(half, constant))
      continue;
    if (Tensor narrow = weights.to(half); narrow.getValue().getDefiningOp<prim::ConstantOp>())
      return narrow;
  }
  return weights;
}

} // namespace sluice::cpu
