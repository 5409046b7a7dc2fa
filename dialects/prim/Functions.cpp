#include "dialects/prim/Functions.h"

#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::prim {

/// PrimBase.td lists related functions together.
static bool isBetween(Function function, Function first, Function last) {
  return first <= function && function <= last;
}

unsigned getArity(Function function) {
  if (function == Function::Select)
    return 3;
  return isBetween(function, Function::Add, Function::Le) || function == Function::Complex ? 2 : 1;
}

bool isComparison(Function function) { return isBetween(function, Function::Eq, Function::Le); }

bool isCombiner(Function function) {
  return llvm::is_contained({Function::Add, Function::Mul, Function::Max, Function::Min}, function);
}

bool accepts(Function function, Type element) {
  if (isString(element))
    return function == Function::Select;
  bool isPart = function == Function::Real || function == Function::Imag;
  if (isa<ComplexType>(element) || isPart)
    return isa<ComplexType>(element) && (isPart || function == Function::Select);
  if (function == Function::Complex)
    return element.isF32() || element.isF64();
  if (isBetween(function, Function::Floor, Function::Atanh) || function == Function::Atan2)
    return isa<FloatType>(element);
  if (isBetween(function, Function::And, Function::Xor))
    return isa<IntegerType>(element);
  if (isBetween(function, Function::Shl, Function::Shr))
    return isa<IntegerType>(element) && !element.isInteger(1);
  if (isBetween(function, Function::Neg, Function::Pow) || function == Function::Bitcast)
    return !element.isInteger(1);
  return true;
}

bool isExpensive(Function function) {
  return isBetween(function, Function::Sqrt, Function::Atanh) ||
         isBetween(function, Function::Div, Function::Atan2);
}

TypedAttr getIdentity(Function function, Type element) {
  assert(isCombiner(function));
  bool isMax = function == Function::Max;
  bool isExtreme = isMax || function == Function::Min;
  int neutral = function == Function::Mul ? 1 : 0;
  if (auto real = dyn_cast<FloatType>(element)) {
    if (isExtreme)
      return FloatAttr::get(real, APFloat::getInf(real.getFloatSemantics(), /*Negative=*/isMax));
    return FloatAttr::get(real, neutral);
  }
  unsigned width = element.getIntOrFloatBitWidth();
  if (!isExtreme)
    return IntegerAttr::get(element, APInt(width, neutral));
  if (isUnsigned(element))
    return IntegerAttr::get(element, isMax ? APInt::getMinValue(width) : APInt::getMaxValue(width));
  return IntegerAttr::get(element, isMax ? APInt::getSignedMinValue(width) : APInt::getSignedMaxValue(width));
}

} // namespace sluice::prim
