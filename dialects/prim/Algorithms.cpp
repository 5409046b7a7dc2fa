#include "dialects/prim/Algorithms.h"

using namespace mlir;

namespace sluice::prim {

static constexpr StringLiteral kAttribute = "algorithm";
static constexpr StringLiteral kNames[] = {"tiles", "product", "convolution", "filter_gradient"};

std::optional<Algorithm> getAlgorithm(Operation *contraction) {
  auto name = contraction->getAttrOfType<StringAttr>(kAttribute);
  const StringLiteral *found = llvm::find(kNames, name ? name.getValue() : "");
  return found == std::end(kNames) ? std::nullopt : std::optional(static_cast<Algorithm>(found - kNames));
}

void setAlgorithm(Operation *contraction, Algorithm algorithm) {
  contraction->setAttr(kAttribute,
                       StringAttr::get(contraction->getContext(), kNames[static_cast<size_t>(algorithm)]));
}

bool isMatrixView(Operation *op) {
  if (auto broadcast = dyn_cast_or_null<BroadcastOp>(op)) {
    int64_t rank = broadcast.getType().getRank();
    return broadcast.getStretch().empty() && broadcast.getAxes() == ArrayRef{rank - 2, rank - 1};
  }
  auto transpose = dyn_cast_or_null<TransposeOp>(op);
  if (!transpose || transpose.getType().getRank() < 2)
    return false;
  auto swapped = llvm::to_vector(llvm::seq<int64_t>(transpose.getType().getRank()));
  std::swap(swapped.back(), swapped[swapped.size() - 2]);
  return transpose.getPermutation() == ArrayRef(swapped);
}

} // namespace sluice::prim
