#include "dialects/prim/Algorithms.h"
#include "dialects/common/ElementTypes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace sluice::prim {

std::optional<Algorithm> getAlgorithm(Operation *op) {
  Algorithm algorithm =
      llvm::TypeSwitch<Operation *, Algorithm>(op)
          .Case<MatMulOp, ConvOp>([](auto contraction) { return contraction.getAlgorithm(); })
          .Default(Algorithm::Loop);
  return algorithm == Algorithm::Loop ? std::nullopt : std::optional(algorithm);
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

/// The element types of the operand and of the result, or nulls.
static std::pair<Type, Type> getConversion(Operation *op) {
  auto map = dyn_cast_or_null<MapOp>(op);
  if (!map || map.getFunction() != Function::Convert)
    return {};
  return {cast<ShapedType>(map.getInputs().front().getType()).getElementType(),
          map.getType().getElementType()};
}

bool widensHalves(Operation *op) {
  auto [from, to] = getConversion(op);
  return from && isHalf(from) && to.isF32();
}

bool roundsToHalves(Operation *op) {
  auto [from, to] = getConversion(op);
  return from && from.isF32() && isHalf(to);
}

} // namespace sluice::prim
