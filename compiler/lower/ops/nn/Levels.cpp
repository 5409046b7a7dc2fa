#include "compiler/lower/ops/nn/Levels.h"

#include "compiler/prim/builder/Quantizing.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::lower {

Levels Levels::of(int64_t bits, bool isSigned) {
  double count = std::ldexp(1.0, static_cast<int>(bits));
  return isSigned ? Levels{-count / 2, count / 2 - 1} : Levels{0, count - 1};
}

Levels Levels::of(Emitter &emit, Type stored) {
  if (stored.isInteger(8) || stored.isInteger(16) || stored.isInteger(32))
    return of(stored.getIntOrFloatBitWidth(), !stored.isUnsignedInteger());
  (void)emit.fail("{0} is not a quantized type", describeElement(stored));
  return {0, 1};
}

Tensor roundAway(Tensor x) {
  Tensor whole = floor(abs(x));
  Tensor rounded = where(abs(x) - whole < 0.5, whole, whole + 1);
  return where(x < 0, -rounded, rounded);
}

Tensor divideWidely(Operand numerator, Operand denominator) {
  Tensor &narrow = numerator.tensor ? numerator.tensor : denominator.tensor;
  Type element = narrow.element();
  narrow = narrow.to(Float64Type::get(element.getContext()));
  return (numerator / denominator).to(element);
}

Tensor encodeMinFirst(Tensor x, const Range &range, Levels levels) {
  constexpr double kLastFloatInInt32 = 2147483520;
  Tensor scale = where(range.low == range.high, 0, divideWidely(levels.span(), range.high - range.low));
  return clampTo(roundAway(x * scale) - (roundAway(range.low * scale) - levels.first),
                 {x.scalar(levels.first), x.scalar(std::min(levels.last, kLastFloatInInt32))});
}

Tensor decodeMinFirst(Tensor level, const Range &range, Levels levels) {
  Tensor step = divideWidely(range.high - range.low, levels.span());
  Tensor start = where(range.low == range.high, range.low, roundAway(range.low / step) * step);
  return scaleLevels(level, step, start - levels.first * step);
}

} // namespace sluice::lower
