#include "compiler/backend/kernel/Functions.h"

#include "compiler/backend/kernel/Approximations.h"
#include "compiler/backend/kernel/DoubleFunctions.h"
#include "compiler/backend/kernel/Lanes.h"
#include "compiler/backend/kernel/Trigonometry.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Functions.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;
using sluice::prim::Function;

namespace sluice::codegen {

Type getRegisterType(Type element) {
  if (element.isF32() || element.isF64())
    return element;
  if (isa<ComplexType>(element))
    return IntegerType::get(element.getContext(), 8 * getElementBytes(element));
  return IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth());
}

Type getMemoryType(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8) : getRegisterType(element);
}

/// `element`, as a vector if `model` is one.
static Type shapedLike(Value model, Type element) {
  auto vector = dyn_cast<VectorType>(model.getType());
  return vector ? vector.clone(element) : element;
}

static Value constantLike(Code &code, Value model, TypedAttr scalar) {
  auto vector = dyn_cast<VectorType>(model.getType());
  return arith::ConstantOp::create(code, vector ? TypedAttr(DenseElementsAttr::get(vector, scalar)) : scalar);
}

static Value integerLike(Code &code, Value model, int64_t number) {
  Type element = getElementTypeOrSelf(model);
  return constantLike(
      code, model,
      IntegerAttr::get(element, APInt(64, number, true).sextOrTrunc(element.getIntOrFloatBitWidth())));
}

static Value realLike(Code &code, Value model, double number) {
  return constantLike(code, model, FloatAttr::get(getElementTypeOrSelf(model), number));
}

static Value choose(Code &code, Value condition, Value a, Value b) {
  return arith::SelectOp::create(code, condition, a, b);
}

static Value compareIntegers(Code &code, CmpIPredicate predicate, Value a, Value b) {
  return arith::CmpIOp::create(code, predicate, a, b);
}

static Value compareReals(Code &code, CmpFPredicate predicate, Value a, Value b) {
  return arith::CmpFOp::create(code, predicate, a, b);
}

static Value bitcast(Code &code, Value value, Type element) {
  return code.createOrFold<arith::BitcastOp>(shapedLike(value, element), value);
}

Value fromMemory(Code &code, Value stored, Type element) {
  return element.isInteger(1) ? compareIntegers(code, CmpIPredicate::ne, stored, integerLike(code, stored, 0))
                              : stored;
}

Value toMemory(Code &code, Value value, Type element) {
  return element.isInteger(1) ? arith::ExtUIOp::create(code, shapedLike(value, code.getI8Type()), value)
                              : value;
}

Value makeScalar(Code &code, TypedAttr value) {
  Type type = getRegisterType(value.getType());
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(code, value);
  auto real = dyn_cast<FloatAttr>(value);
  APInt bits = real ? real.getValue().bitcastToAPInt() : cast<IntegerAttr>(value).getValue();
  return arith::ConstantOp::create(code, IntegerAttr::get(type, bits));
}

static Value resize(Code &code, Value value, unsigned width, bool isUnsigned) {
  Type type = shapedLike(value, code.getIntegerType(width));
  unsigned present = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  if (width <= present)
    return width == present ? value : arith::TruncIOp::create(code, type, value);
  return isUnsigned ? Value(arith::ExtUIOp::create(code, type, value))
                    : arith::ExtSIOp::create(code, type, value);
}

static Value widenHalf(Code &code, Value bits, Type element) {
  if (element.isF16())
    return arith::ExtFOp::create(code, shapedLike(bits, code.getF32Type()), bitcast(code, bits, element));
  Value wide = resize(code, bits, 32, /*isUnsigned=*/true);
  return bitcast(code, arith::ShLIOp::create(code, wide, integerLike(code, wide, 16)), code.getF32Type());
}

static Value narrowToHalf(Code &code, Value real, Type element) {
  if (element.isF16())
    return bitcast(code, arith::TruncFOp::create(code, shapedLike(real, element), real), code.getI16Type());
  Value bits = bitcast(code, real, code.getI32Type());
  auto number = [&](int64_t value) { return integerLike(code, bits, value); };
  Value high = arith::ShRUIOp::create(code, bits, number(16));
  Value toEven = arith::AddIOp::create(code, arith::AndIOp::create(code, high, number(1)), number(0x7fff));
  Value rounded = arith::ShRUIOp::create(code, arith::AddIOp::create(code, bits, toEven), number(16));
  Value quietNan = arith::OrIOp::create(code, high, number(0x40));
  return resize(code, choose(code, compareReals(code, CmpFPredicate::UNO, real, real), quietNan, rounded), 16,
                true);
}

/// LLVM leaves a value out of range undefined, so the answer that x86 gives is spelt out.
static Value truncateToInteger(Code &code, Value real, Type to) {
  unsigned width = to.isInteger(64) || to.isUnsignedInteger(32) ? 64 : 32;
  double limit = std::ldexp(1.0, static_cast<int>(width) - 1);
  Value converted = arith::FPToSIOp::create(code, shapedLike(real, code.getIntegerType(width)), real);
  Value fits =
      compareReals(code, CmpFPredicate::OLT, math::AbsFOp::create(code, real), realLike(code, real, limit));
  Value result =
      choose(code, fits, converted, integerLike(code, converted, width == 64 ? INT64_MIN : INT32_MIN));
  if (to.isUnsignedInteger(64)) {
    Value isHigh =
        arith::AndIOp::create(code, compareReals(code, CmpFPredicate::OGE, real, realLike(code, real, limit)),
                              compareReals(code, CmpFPredicate::OLT, real, realLike(code, real, 2 * limit)));
    result = choose(code, isHigh, arith::FPToUIOp::create(code, converted.getType(), real), result);
  }
  return resize(code, result, to.getIntOrFloatBitWidth(), /*isUnsigned=*/false);
}

static Value convert(Code &code, Value value, Type from, Type to) {
  if (from == to)
    return value;
  if (isHalf(from))
    return convert(code, widenHalf(code, value, from), code.getF32Type(), to);
  if (isHalf(to))
    return narrowToHalf(code, convert(code, value, from, code.getF32Type()), to);
  Type type = shapedLike(value, getRegisterType(to));
  if (isa<FloatType>(from)) {
    if (to.isInteger(1))
      return compareReals(code, CmpFPredicate::UNE, value, realLike(code, value, 0));
    if (isa<IntegerType>(to))
      return truncateToInteger(code, value, to);
    return to.isF64() ? Value(arith::ExtFOp::create(code, type, value))
                      : arith::TruncFOp::create(code, type, value);
  }
  if (to.isInteger(1))
    return compareIntegers(code, CmpIPredicate::ne, value, integerLike(code, value, 0));
  if (isa<IntegerType>(to))
    return resize(code, value, to.getIntOrFloatBitWidth(), prim::isUnsigned(from));
  return prim::isUnsigned(from) ? Value(arith::UIToFPOp::create(code, type, value))
                                : arith::SIToFPOp::create(code, type, value);
}

/// libm has the primitives' own names, and takes one lane at a time. So does a GPU's libdevice.
static Value callLibm(Code &code, Function function, ValueRange operands) {
  Type element = getElementTypeOrSelf(operands.front());
  std::string name =
      (function == Function::Rem ? "fmod" : stringifyEnum(function).str()) + (element.isF32() ? "f" : "");
  if (code.symbols.isForGpu())
    name.insert(0, "__nv_");
  auto vector = dyn_cast<VectorType>(operands.front().getType());
  if (!vector)
    return code.call(name, element, operands);
  Values results;
  for (int64_t lane = 0; lane < vector.getNumElements(); ++lane) {
    Values arguments;
    for (Value operand : operands)
      arguments.push_back(vector::ExtractOp::create(code, operand, lane));
    results.push_back(code.call(name, element, arguments));
  }
  return vector::FromElementsOp::create(code, vector, results);
}

bool isPolynomial(Function function, Type element) {
  using enum Function;
  if (llvm::is_contained({Erfc, Pow, Atan, Atan2}, function))
    return element.isF32();
  return (element.isF32() || element.isF64()) &&
         llvm::is_contained({Exp, Expm1, Log, Log1p, Tanh, Erf, Sin, Cos, Tan}, function);
}

bool takesOneLaneAtATime(Function function, Type element) {
  Type computed = isHalf(element) ? Float32Type::get(element.getContext()) : element;
  bool hasInstruction = function == Function::Div || function == Function::Sqrt;
  return isa<FloatType>(element) && prim::isExpensive(function) && !hasInstruction &&
         !isPolynomial(function, computed);
}

/// Huge angles go to libm, but only in their own lanes, so that a result does not depend on its neighbours.
static Value mendHugeAngles(Code &code, Function function, Value angles, Value results) {
  Value isHuge = compareReals(code, CmpFPredicate::OGT, math::AbsFOp::create(code, angles),
                              realLike(code, angles, kLargestReducedAngle));
  auto lanes = dyn_cast<VectorType>(angles.getType());
  Value isAnyHuge = lanes ? vector::ReductionOp::create(code, vector::CombiningKind::OR, isHuge) : isHuge;
  auto mend = [&] { return Values{choose(code, isHuge, callLibm(code, function, angles), results)}; };
  Int condition = code.toInt(arith::ExtUIOp::create(code, code.getI64Type(), isAnyHuge));
  return code.ifElse(condition, mend, [&] { return Values{results}; }).front();
}

/// Those of MLIR's polynomials that stay accurate for large arguments, and our own.
static Value approximate(Code &code, Function function, Value a, Value b) {
  Type element = getElementTypeOrSelf(a);
  auto widen = [&](Value x) { return convert(code, x, element, code.getF64Type()); };
  auto narrow = [&](Value x) { return convert(code, x, code.getF64Type(), element); };
  if (function == Function::Sin || function == Function::Cos || function == Function::Tan)
    return mendHugeAngles(code, function, a, narrow(approximateCircular(code, function, widen(a), element)));
  if (element.isF64())
    return approximateDouble(code, function, a);
  switch (function) {
  case Function::Exp:
    return approximateExp(code, a);
  case Function::Expm1:
    return math::ExpM1Op::create(code, a);
  case Function::Log:
    return math::LogOp::create(code, a);
  case Function::Log1p:
    return math::Log1pOp::create(code, a);
  case Function::Tanh:
    return math::TanhOp::create(code, a);
  case Function::Erf:
    return approximateErf(code, a);
  case Function::Pow:
    return narrow(approximatePowerOfFloats(code, widen(a), widen(b)));
  case Function::Atan:
    return narrow(approximateAtan2(code, widen(a), widen(realLike(code, a, 1))));
  case Function::Atan2:
    return narrow(approximateAtan2(code, widen(a), widen(b)));
  default:
    return math::ErfcOp::create(code, a);
  }
}

/// The first choice is one x86 instruction, which keeps a NaN in `a`. The second folds away if `b` is a
/// constant.
static Value chooseExtreme(Code &code, CmpFPredicate isBetter, Value a, Value b) {
  if (code.symbols.hasIeeeExtremes && isBetter == CmpFPredicate::OGT)
    return arith::MaximumFOp::create(code, a, b);
  if (code.symbols.hasIeeeExtremes)
    return arith::MinimumFOp::create(code, a, b);
  Value better = choose(code, compareReals(code, isBetter, b, a), b, a);
  return choose(code, compareReals(code, CmpFPredicate::UNO, b, b), b, better);
}

static Value applyToReals(Code &code, Function function, ValueRange operands) {
  Value a = operands.front();
  Value b = operands.back();
  switch (function) {
  case Function::Neg:
    return arith::NegFOp::create(code, a);
  case Function::Abs:
    return math::AbsFOp::create(code, a);
  case Function::Floor:
    return math::FloorOp::create(code, a);
  case Function::Ceil:
    return math::CeilOp::create(code, a);
  case Function::Round:
    return math::RoundEvenOp::create(code, a);
  case Function::Sqrt:
    return math::SqrtOp::create(code, a);
  case Function::Add:
    return arith::AddFOp::create(code, a, b);
  case Function::Sub:
    return arith::SubFOp::create(code, a, b);
  case Function::Mul:
    return arith::MulFOp::create(code, a, b);
  case Function::Div:
    return arith::DivFOp::create(code, a, b);
  case Function::Max:
    return chooseExtreme(code, CmpFPredicate::OGT, a, b);
  case Function::Min:
    return chooseExtreme(code, CmpFPredicate::OLT, a, b);
  case Function::Eq:
    return compareReals(code, CmpFPredicate::OEQ, a, b);
  case Function::Ne:
    return compareReals(code, CmpFPredicate::UNE, a, b);
  case Function::Lt:
    return compareReals(code, CmpFPredicate::OLT, a, b);
  case Function::Le:
    return compareReals(code, CmpFPredicate::OLE, a, b);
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
  case Function::Rem:
  case Function::Pow:
  case Function::Atan2:
    return isPolynomial(function, getElementTypeOrSelf(a)) && !code.symbols.isForGpu()
               ? approximate(code, function, a, b)
               : callLibm(code, function, operands);
  case Function::And:
  case Function::Or:
  case Function::Xor:
  case Function::Shl:
  case Function::Shr:
  case Function::Select:
  case Function::Convert:
  case Function::Bitcast:
  case Function::Real:
  case Function::Imag:
  case Function::Complex:
  case Function::Dequantize:
  case Function::Saturate:
  case Function::Nibble:
    llvm_unreachable("it is not arithmetic on reals");
  }
}

/// The processor traps on a divisor of 0, and on -1 if the quotient overflows. Both are replaced by 1.
static Value divideIntegers(Code &code, Function function, Value a, Value b, bool isUnsigned) {
  Value zero = integerLike(code, b, 0);
  Value one = integerLike(code, b, 1);
  Value divisor = choose(code, compareIntegers(code, CmpIPredicate::eq, b, zero), one, b);
  if (isUnsigned)
    return function == Function::Div ? Value(arith::DivUIOp::create(code, a, divisor))
                                     : arith::RemUIOp::create(code, a, divisor);
  Value negates = compareIntegers(code, CmpIPredicate::eq, b, integerLike(code, b, -1));
  divisor = choose(code, negates, one, divisor);
  if (function == Function::Rem)
    return arith::RemSIOp::create(code, a, divisor);
  return choose(code, negates, arith::SubIOp::create(code, zero, a),
                arith::DivSIOp::create(code, a, divisor));
}

static Value raiseIntegers(Code &code, Value base, Value exponent) {
  Value one = integerLike(code, base, 1);
  int64_t bits = getElementTypeOrSelf(base).getIntOrFloatBitWidth();
  auto square = [&](Int, ValueRange state) {
    Value isOdd = compareIntegers(code, CmpIPredicate::eq, arith::AndIOp::create(code, state[2], one), one);
    return Values{arith::MulIOp::create(code, state[0], choose(code, isOdd, state[1], one)),
                  arith::MulIOp::create(code, state[1], state[1]),
                  arith::ShRUIOp::create(code, state[2], one)};
  };
  return code.forCarrying(0, bits, 1, {one, base, exponent}, square).front();
}

static Value applyToIntegers(Code &code, Function function, Value a, Value b, bool isUnsigned) {
  auto isLess = [&] {
    return compareIntegers(code, isUnsigned ? CmpIPredicate::ult : CmpIPredicate::slt, a, b);
  };
  auto getCount = [&] { return isUnsigned ? b : arith::MaxSIOp::create(code, b, integerLike(code, b, 0)); };
  auto getShift = [&]() -> Value {
    return arith::MinUIOp::create(code, getCount(),
                                  integerLike(code, b, getElementTypeOrSelf(b).getIntOrFloatBitWidth() - 1));
  };
  switch (function) {
  case Function::Neg:
    return arith::SubIOp::create(code, integerLike(code, a, 0), a);
  case Function::Abs:
    return isUnsigned ? a : math::AbsIOp::create(code, a);
  case Function::Add:
    return arith::AddIOp::create(code, a, b);
  case Function::Sub:
    return arith::SubIOp::create(code, a, b);
  case Function::Mul:
    return arith::MulIOp::create(code, a, b);
  case Function::Div:
  case Function::Rem:
    return divideIntegers(code, function, a, b, isUnsigned);
  case Function::Pow:
    return raiseIntegers(code, a, getCount());
  case Function::Max:
    return choose(code, isLess(), b, a);
  case Function::Min:
    return choose(code, isLess(), a, b);
  case Function::And:
    return arith::AndIOp::create(code, a, b);
  case Function::Or:
    return arith::OrIOp::create(code, a, b);
  case Function::Xor:
    return arith::XOrIOp::create(code, a, b);
  case Function::Shl:
    return arith::ShLIOp::create(code, a, getShift());
  case Function::Shr:
    return isUnsigned ? Value(arith::ShRUIOp::create(code, a, getShift()))
                      : arith::ShRSIOp::create(code, a, getShift());
  case Function::Eq:
    return compareIntegers(code, CmpIPredicate::eq, a, b);
  case Function::Ne:
    return compareIntegers(code, CmpIPredicate::ne, a, b);
  case Function::Lt:
    return isLess();
  case Function::Le:
    return compareIntegers(code, isUnsigned ? CmpIPredicate::ule : CmpIPredicate::sle, a, b);
  default:
    llvm_unreachable("the verifier admits no other function on integers");
  }
}

/// The real part is the low half of the bits. LLVM removes this where a kernel takes a number apart again.
static Value joinParts(Code &code, Value real, Value imaginary) {
  unsigned width = getElementTypeOrSelf(real).getIntOrFloatBitWidth();
  auto widen = [&](Value part) {
    return resize(code, bitcast(code, part, code.getIntegerType(width)), 2 * width, /*isUnsigned=*/true);
  };
  Value high = widen(imaginary);
  return arith::OrIOp::create(code, widen(real),
                              arith::ShLIOp::create(code, high, integerLike(code, high, width)));
}

static Value takePart(Code &code, Function part, Value bits, Type result) {
  unsigned width = result.getIntOrFloatBitWidth();
  if (part == Function::Imag)
    bits = arith::ShRUIOp::create(code, bits, integerLike(code, bits, width));
  return bitcast(code, resize(code, bits, width, /*isUnsigned=*/true), result);
}

/// A NaN becomes `least`.
static Value clampNumber(Code &code, Value x, Value least, Value most) {
  if (code.symbols.hasIeeeExtremes)
    return arith::MinNumFOp::create(code, arith::MaxNumFOp::create(code, x, least), most);
  Value raised = choose(code, compareReals(code, CmpFPredicate::OGT, x, least), x, least);
  return choose(code, compareReals(code, CmpFPredicate::OLT, raised, most), raised, most);
}

/// Adding 1.5 * 2^23 rounds a float, and leaves the integer in its low bits.
static Value saturate(Code &code, Value x, Value least, Value most, Type result) {
  Value clamped = clampNumber(code, x, least, most);
  Value shifted = arith::AddFOp::create(code, clamped, realLike(code, x, 0x1.8p23));
  return resize(code, bitcast(code, shifted, code.getI32Type()), result.getIntOrFloatBitWidth(),
                /*isUnsigned=*/true);
}

/// Processors shift words and not bytes, and the result is mostly widened again.
static Value takeNibble(Code &code, Value byte, Value isHigh) {
  Value word = resize(code, byte, 32, /*isUnsigned=*/true);
  Value shift = choose(code, compareIntegers(code, CmpIPredicate::ne, isHigh, integerLike(code, isHigh, 0)),
                       integerLike(code, word, 24), integerLike(code, word, 28));
  Value atTop = arith::ShLIOp::create(code, word, shift);
  return resize(code, arith::ShRSIOp::create(code, atTop, integerLike(code, word, 28)), 8,
                /*isUnsigned=*/false);
}

static Values spreadAlike(Code &code, ValueRange operands) {
  Values spread(operands);
  for (Value operand : operands)
    if (auto vector = dyn_cast<VectorType>(operand.getType()))
      for (Value &value : spread)
        value = LaneMath(code, {vector.getNumElements()}).spread(value);
  return spread;
}

Value applyFunction(Code &code, Function function, Type element, ValueRange operands, Type result) {
  Values values = spreadAlike(code, operands);
  if (function == Function::Select)
    return choose(code, values[0], values[1], values[2]);
  if (function == Function::Complex)
    return joinParts(code, values[0], values[1]);
  if (function == Function::Real || function == Function::Imag)
    return takePart(code, function, values[0], result);
  if (function == Function::Dequantize)
    return arith::MulFOp::create(
        code, arith::SubFOp::create(code, convert(code, values[0], element, result), values[2]), values[1]);
  if (function == Function::Saturate)
    return saturate(code, values[0], values[1], values[2], result);
  if (function == Function::Nibble)
    return takeNibble(code, values[0], values[1]);
  if (function == Function::Convert)
    return convert(code, values[0], element, result);
  if (function == Function::Bitcast)
    return bitcast(code, values[0], getRegisterType(result));
  if (isa<IntegerType>(element))
    return applyToIntegers(code, function, values.front(), values.back(), prim::isUnsigned(element));
  if (!isHalf(element))
    return applyToReals(code, function, values);
  for (Value &value : values)
    value = widenHalf(code, value, element);
  Value wide = applyToReals(code, function, values);
  return prim::isComparison(function) ? wide : narrowToHalf(code, wide, element);
}

Value multiplyAdd(Code &code, Value a, Value b, Value c) {
  Values values = spreadAlike(code, {a, b, c});
  return LLVM::FMulAddOp::create(code, values[0], values[1], values[2]);
}

static Value multiplyAddPairs(Code &code, Value a, Value b, Value c) {
  Values pairs = spreadAlike(code, {a, b, c});
  Value sum = pairs.pop_back_val();
  // AVX512-BF16 adds the high halves first.
  for (bool isHigh : {true, false}) {
    auto widen = [&](Value pair) {
      Value bits = bitcast(code, pair, code.getI32Type());
      Value half = isHigh ? Value(arith::AndIOp::create(code, bits, integerLike(code, bits, -0x10000)))
                          : arith::ShLIOp::create(code, bits, integerLike(code, bits, 16));
      return bitcast(code, half, code.getF32Type());
    };
    sum = multiplyAdd(code, widen(pairs[0]), widen(pairs[1]), sum);
  }
  return sum;
}

Value widenRight(Code &code, const prim::ContractionTypes &types, Value b) {
  return types.arePairs() ? b : convert(code, b, types.right, types.accumulator);
}

Value multiplyAdd(Code &code, const prim::ContractionTypes &types, Value a, Value b, Value c) {
  Type element = types.accumulator;
  if (types.arePairs())
    return multiplyAddPairs(code, a, b, c);
  if (element.isF32() || element.isF64())
    return multiplyAdd(code, a, b, c);
  return applyFunction(
      code, Function::Add, element,
      {c, applyFunction(code, Function::Mul, element, {convert(code, a, types.left, element), b})});
}

Value addNeighbours(Code &code, Type element, ValueRange vectors, int64_t group) {
  if (vectors.size() == 1 && group == 1)
    return vectors.front();
  // Two vectors become one, or the last one half as wide.
  int64_t width = cast<VectorType>(vectors.front().getType()).getNumElements();
  int64_t lanes = vectors.size() == 1 ? width / 2 : width;
  Values halved;
  for (size_t first = 0; first < vectors.size(); first += 2) {
    auto pick = [&](int64_t count, int64_t start, int64_t step) -> Value {
      auto chosen = llvm::map_to_vector(llvm::seq(count), [&](int64_t lane) { return start + step * lane; });
      return vector::ShuffleOp::create(code, vectors[first], vectors[std::min(first + 1, vectors.size() - 1)],
                                       chosen);
    };
    halved.push_back(
        group == 1 ? pick(2 * width, 0, 1)
                   : applyFunction(code, Function::Add, element, {pick(lanes, 0, 2), pick(lanes, 1, 2)}));
  }
  return addNeighbours(code, element, halved, std::max<int64_t>(group / 2, 1));
}

Value combineLanes(Code &code, Function function, Type element, Value vector) {
  for (int64_t half = cast<VectorType>(vector.getType()).getNumElements() / 2; half > 0; half /= 2) {
    Value low = vector::ShuffleOp::create(code, vector, vector, llvm::to_vector(llvm::seq<int64_t>(0, half)));
    Value high = vector::ShuffleOp::create(code, vector, vector, llvm::to_vector(llvm::seq(half, 2 * half)));
    vector = applyFunction(code, function, element, {low, high});
  }
  return vector::ExtractOp::create(code, vector, 0);
}

} // namespace sluice::codegen
