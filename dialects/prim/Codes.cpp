#include "dialects/prim/Codes.h"

using namespace mlir;

namespace sluice::prim {

MapOp findMap(Value tensor, Function function) {
  auto map = tensor.getDefiningOp<MapOp>();
  return map && map.getFunction() == function ? map : nullptr;
}

bool decodes(Operation *op) {
  auto map = dyn_cast_or_null<MapOp>(op);
  return map && (map.getFunction() == Function::Dequantize || map.getFunction() == Function::Nibble);
}

bool isDecodedConstant(Value tensor) {
  bool isDecoded = false;
  Operation *op = tensor.getDefiningOp();
  for (; isa_and_nonnull<View>(op) || decodes(op); op = op->getOperand(0).getDefiningOp())
    isDecoded |= decodes(op);
  return isDecoded && isa_and_nonnull<ConstantOp>(op);
}

} // namespace sluice::prim
