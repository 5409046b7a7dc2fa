#include "compiler/prim/builder/Quantizing.h"

#include "compiler/prim/builder/Emitter.h"
#include "compiler/prim/builder/Folding.h"

#include <cfloat>

using namespace mlir;
using sluice::prim::Function;

namespace sluice {

Tensor dequantize(Tensor codes, Operand scales, Operand zeros) {
  Emitter &emitter = codes.getEmitter();
  auto toTensor = [&](const Operand &operand) {
    return operand.tensor ? operand.tensor : emitter.scalar(emitter.builder.getF32Type(), operand.number);
  };
  return map(Function::Dequantize, {codes, toTensor(scales), toTensor(zeros)});
}

Tensor saturate(Tensor x, Operand least, Operand most, Type element) {
  return map(Function::Saturate, {x, least, most}, element);
}

Tensor roundToBytes(Tensor x, Tensor least, Tensor most) {
  Type byte = x.getEmitter().builder.getIntegerType(8, /*isSigned=*/false);
  Tensor scales = max((most - least) * (1.0 / UINT8_MAX), FLT_MIN);
  Tensor inverses = 1 / scales;
  Tensor zeros = saturate(-least * inverses, 0, UINT8_MAX, byte).to(x.element());
  return dequantize(saturate(x * inverses + zeros, 0, UINT8_MAX, byte), scales, zeros);
}

Tensor roundRows(Tensor x, int64_t rowRank) {
  // As one axis, a row fills whole vectors however few channels it has.
  Shape shape = x.shape();
  Shape rows(ArrayRef(shape).drop_back(rowRank));
  rows.push_back(product(ArrayRef(shape).take_back(rowRank)));
  std::fill(shape.end() - rowRank, shape.end(), 1);
  auto findBound = [&](Function extreme) {
    return map(extreme, {x.reshape(rows).reduce(extreme, std::ssize(rows) - 1).reshape(shape), 0});
  };
  Tensor least = findBound(Function::Min);
  return roundToBytes(x, least, findBound(Function::Max));
}

static bool liesWithin(const HostTensor &values, double least, double most) {
  return llvm::all_of(llvm::seq(values.getCount()), [&](int64_t index) {
    return values.getReal(index) >= least && values.getReal(index) <= most;
  });
}

Tensor scaleLevels(Tensor levels, Tensor steps, Tensor start) {
  bool isLarge = levels.element().isF32() && levels.getValue().getDefiningOp<prim::ConstantOp>() &&
                 levels.getType().getNumElements() >= kLeastQuantizedWeights;
  std::optional<HostTensor> known = isLarge ? getKnownValue(levels.getValue(), 0) : std::nullopt;
  // Without a step there is no zero point.
  std::optional<HostTensor> knownSteps =
      known ? getKnownValue(steps.getValue(), known->getCount()) : std::nullopt;
  if (known && knownSteps && liesWithin(*knownSteps, FLT_MIN, FLT_MAX)) {
    Builder &builder = levels.getEmitter().builder;
    Operand zeros = start ? Operand(-start / steps) : 0;
    if (liesWithin(*known, INT8_MIN, INT8_MAX))
      return dequantize(levels.to(builder.getI8Type()), steps, zeros);
    if (liesWithin(*known, 0, UINT8_MAX))
      return dequantize(levels.to(builder.getIntegerType(8, /*isSigned=*/false)), steps, zeros);
  }
  return start ? levels * steps + start : levels * steps;
}

} // namespace sluice
