#include "compiler/backend/cpu/specialize/SmallWeights.h"

#include "dialects/common/Weights.h"
#include "runtime/base/Half.h"

using namespace mlir;

namespace sluice::cpu {

/// Fewer stay in the first-level cache anyway.
static constexpr int64_t kLeastWeightsToNarrow = 4096;

static bool holdsExactly(Type half, ElementsAttr weights) {
  ConstantBytes content = getBytes(weights);
  for (size_t offset = 0; offset < content.bytes.size(); offset += sizeof(float)) {
    float weight = 0;
    std::memcpy(&weight, &content.bytes[offset], sizeof weight);
    float rounded = half.isF16() ? runtime::halfToFloat(runtime::floatToHalf(weight))
                                 : runtime::bfloat16ToFloat(runtime::floatToBFloat16(weight));
    if (rounded != weight)
      return false;
  }
  return true;
}

/// Whether the weights are made from numbers of the type `half`. It computes no lazy constant.
static bool descendsFrom(Type half, ElementsAttr weights) {
  ArrayRef<ElementsAttr> inputs = getRecipeInputs(weights);
  if (!weights.getElementType().isF32())
    return weights.getElementType() == half;
  if (inputs.empty())
    return holdsExactly(half, weights);
  return descendsFrom(half, *std::ranges::max_element(inputs, std::less(), [](ElementsAttr input) {
                        return input.getNumElements();
                      }));
}

Tensor narrowExactly(Tensor weights, const Target &target) {
  auto constant = weights.getValue().getDefiningOp<prim::ConstantOp>();
  if (!constant || !weights.element().isF32() ||
      constant.getType().getNumElements() < kLeastWeightsToNarrow || !hasBytes(constant.getValue()))
    return weights;
  bool isLazy = !getRecipeInputs(constant.getValue()).empty();
  Builder builder(constant);
  for (Type half : {builder.getF16Type(), builder.getBF16Type()}) {
    if ((half.isF16() && !target.widensHalves()) || (isLazy && !descendsFrom(half, constant.getValue())) ||
        !holdsExactly(half, constant.getValue()))
      continue;
    if (Tensor narrow = weights.to(half); narrow.getValue().getDefiningOp<prim::ConstantOp>())
      return narrow;
  }
  return weights;
}

} // namespace sluice::cpu
