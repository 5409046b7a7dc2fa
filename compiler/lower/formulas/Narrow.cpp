#include "compiler/lower/formulas/Narrow.h"

#include "dialects/common/Weights.h"

using namespace mlir;

namespace sluice::lower {

using prim::Function;

Type getHolder(Type element) {
  if (isa<Float8E4M3FNType, Float8E5M2Type>(element))
    return Float32Type::get(element.getContext());
  return element.isInteger(4)
             ? IntegerType::get(element.getContext(), 8, cast<IntegerType>(element).getSignedness())
             : Type();
}

Tensor roundMantissa(Tensor x, int64_t bits) {
  int64_t lost = static_cast<int64_t>(cast<FloatType>(x.element()).getFPMantissaWidth()) - 1 - bits;
  if (lost <= 0)
    return x;
  Emitter &emit = x.getEmitter();
  Tensor word = map(Function::Bitcast, {x}, emit.builder.getIntegerType(x.element().getIntOrFloatBitWidth()));
  int64_t unit = int64_t{1} << lost;
  Tensor isOdd = map(Function::Shr, {word, word.scalar(Size(lost))}) & 1;
  Tensor rounded = (word + word.scalar(Size(unit / 2 - 1)) + isOdd) & word.scalar(Size(-unit));
  return where(x != x, x,
               map(Function::Bitcast, {rounded}, x.element())); // NOLINT(misc-redundant-expression)
}

Tensor roundToNarrow(Tensor x, Type narrow) {
  if (narrow.isInteger(4))
    return narrow.isUnsignedInteger() ? x & 15 : ((x + 8) & 15) - 8;
  const llvm::fltSemantics &format = cast<FloatType>(narrow).getFloatSemantics();
  double step = APFloat::getSmallest(format).convertToDouble();
  Tensor rounded = where(abs(x) < APFloat::getSmallestNormalized(format).convertToDouble(),
                         map(Function::Round, {x * (1 / step)}) * step,
                         roundMantissa(x, APFloat::semanticsPrecision(format) - 1));
  Tensor overflow = APFloat::semanticsHasInf(format) ? rounded * INFINITY : x.scalar(NAN);
  return withRule(prim::Rule::Through,
                  where(abs(rounded) > APFloat::getLargest(format).convertToDouble(), overflow, rounded), x);
}

Tensor holdConstant(Emitter &emit, ElementsAttr value) {
  Type narrow = value.getElementType();
  ConstantBytes content = getBytes(value);
  ArrayRef<int64_t> shape = value.getShapedType().getShape();
  HostTensor held(getHolder(narrow), content.splat ? ArrayRef<int64_t>() : shape);
  for (int64_t index = 0; index < held.getCount(); ++index) {
    APInt bits = APInt(8, static_cast<uint8_t>(content.bytes[index])).trunc(narrow.getIntOrFloatBitWidth());
    if (auto real = dyn_cast<FloatType>(narrow))
      held.setReal(index, APFloat(real.getFloatSemantics(), bits).convertToDouble());
    else
      held.setInteger(index, narrow.isUnsignedInteger() ? static_cast<int64_t>(bits.getZExtValue())
                                                        : bits.getSExtValue());
  }
  return emit.constant(held).broadcastTo(Shape(shape));
}

} // namespace sluice::lower
