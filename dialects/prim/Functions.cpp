#include "dialects/prim/Functions.h"

#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::prim {

namespace {
enum class Domain : uint8_t {
  Reals,
  Integers,
  Numbers,
  IntegersAndBools,
  NumbersAndBools,
  ComplexNumbers,
  PartsOfComplex,
  Anything
};
enum class Cost : uint8_t { Cheap, Expensive };

struct FunctionFacts {
  unsigned arity;
  Domain domain;
  Cost cost = Cost::Cheap;
  bool isComparison = false;
};
} // namespace

static FunctionFacts getFacts(Function function) {
  switch (function) {
  case Function::Neg:
  case Function::Abs:
  case Function::Bitcast:
    return {1, Domain::Numbers};
  case Function::Floor:
  case Function::Ceil:
  case Function::Round:
    return {1, Domain::Reals};
  case Function::Sqrt:
  case Function::Exp:
  case Function::Expm1:
  case Function::Log:
  case Function::Log1p:
  case Function::Erf:
  case Function::Erfc:
  case Function::Sin:
  case Function::Cos:
  case Function::Tan:
  case Function::Asin:
  case Function::Acos:
  case Function::Atan:
  case Function::Sinh:
  case Function::Cosh:
  case Function::Tanh:
  case Function::Asinh:
  case Function::Acosh:
  case Function::Atanh:
    return {1, Domain::Reals, Cost::Expensive};
  case Function::Add:
  case Function::Sub:
  case Function::Mul:
    return {2, Domain::Numbers};
  case Function::Div:
  case Function::Rem:
  case Function::Pow:
    return {2, Domain::Numbers, Cost::Expensive};
  case Function::Atan2:
    return {2, Domain::Reals, Cost::Expensive};
  case Function::Max:
  case Function::Min:
    return {2, Domain::NumbersAndBools};
  case Function::And:
  case Function::Or:
  case Function::Xor:
    return {2, Domain::IntegersAndBools};
  case Function::Shl:
  case Function::Shr:
  case Function::Nibble:
    return {2, Domain::Integers};
  case Function::Eq:
  case Function::Ne:
  case Function::Lt:
  case Function::Le:
    return {2, Domain::NumbersAndBools, Cost::Cheap, /*isComparison=*/true};
  case Function::Select:
    return {3, Domain::Anything};
  case Function::Convert:
    return {1, Domain::NumbersAndBools};
  case Function::Real:
  case Function::Imag:
    return {1, Domain::ComplexNumbers};
  case Function::Complex:
    return {2, Domain::PartsOfComplex};
  case Function::Dequantize:
  case Function::Saturate:
    return {3, Domain::Reals};
  }
}

unsigned getArity(Function function) { return getFacts(function).arity; }

bool isComparison(Function function) { return getFacts(function).isComparison; }

bool isCombiner(Function function) {
  return llvm::is_contained({Function::Add, Function::Mul, Function::Max, Function::Min}, function);
}

bool accepts(Function function, Type element) {
  bool isReal = isa<FloatType>(element);
  bool isBool = element.isInteger(1);
  bool isInteger = isa<IntegerType>(element) && !isBool && !isString(element);
  switch (getFacts(function).domain) {
  case Domain::Reals:
    return isReal;
  case Domain::Integers:
    return isInteger;
  case Domain::Numbers:
    return isReal || isInteger;
  case Domain::IntegersAndBools:
    return isInteger || isBool;
  case Domain::NumbersAndBools:
    return isReal || isInteger || isBool;
  case Domain::ComplexNumbers:
    return isa<ComplexType>(element);
  case Domain::PartsOfComplex:
    return element.isF32() || element.isF64();
  case Domain::Anything:
    return true;
  }
}

bool isExpensive(Function function) { return getFacts(function).cost == Cost::Expensive; }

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
