#include "compiler/prim/interpreter/Elements.h"

#include "dialects/prim/Functions.h"

#include <cmath>

using namespace mlir;
using sluice::prim::Function;

namespace sluice {

double applyToReals(Function function, double a, double b) {
  switch (function) {
  case Function::Neg:
    return -a;
  case Function::Add:
    return a + b;
  case Function::Sub:
    return a - b;
  case Function::Mul:
    return a * b;
  case Function::Div:
    return a / b;
  case Function::Rem:
    return std::fmod(a, b);
  case Function::Pow:
    return std::pow(a, b);
  case Function::Atan2:
    return std::atan2(a, b);
  case Function::Max:
    return b > a || std::isnan(b) ? b : a;
  case Function::Min:
    return b < a || std::isnan(b) ? b : a;
  case Function::Eq:
    return a == b ? 1 : 0;
  case Function::Ne:
    return a != b ? 1 : 0;
  case Function::Lt:
    return a < b ? 1 : 0;
  case Function::Le:
    return a <= b ? 1 : 0;
  case Function::Abs:
    return std::fabs(a);
  case Function::Floor:
    return std::floor(a);
  case Function::Ceil:
    return std::ceil(a);
  case Function::Round:
    return std::nearbyint(a);
  case Function::Sqrt:
    return std::sqrt(a);
  case Function::Exp:
    return std::exp(a);
  case Function::Expm1:
    return std::expm1(a);
  case Function::Log:
    return std::log(a);
  case Function::Log1p:
    return std::log1p(a);
  case Function::Erf:
    return std::erf(a);
  case Function::Erfc:
    return std::erfc(a);
  case Function::Sin:
    return std::sin(a);
  case Function::Cos:
    return std::cos(a);
  case Function::Tan:
    return std::tan(a);
  case Function::Asin:
    return std::asin(a);
  case Function::Acos:
    return std::acos(a);
  case Function::Atan:
    return std::atan(a);
  case Function::Sinh:
    return std::sinh(a);
  case Function::Cosh:
    return std::cosh(a);
  case Function::Tanh:
    return std::tanh(a);
  case Function::Asinh:
    return std::asinh(a);
  case Function::Acosh:
    return std::acosh(a);
  case Function::Atanh:
    return std::atanh(a);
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

static uint64_t raise(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base)
    if ((exponent & 1) != 0)
      result *= base;
  return result;
}

/// Wraps where `a` is the most negative number and `b` is -1.
static uint64_t divide(int64_t a, int64_t b, bool isUnsigned) {
  if (b == 0)
    return a;
  if (isUnsigned)
    return static_cast<uint64_t>(a) / static_cast<uint64_t>(b);
  return b == -1 ? -static_cast<uint64_t>(a) : a / b;
}

static uint64_t applyToBits(Function function, Type element, int64_t a, int64_t b) {
  bool isUnsigned = prim::isUnsigned(element);
  auto x = static_cast<uint64_t>(a);
  auto y = static_cast<uint64_t>(b);
  bool isLess = isUnsigned ? x < y : a < b;
  uint64_t count = !isUnsigned && b < 0 ? 0 : y;
  uint64_t shift = std::min<uint64_t>(count, element.getIntOrFloatBitWidth() - 1);
  switch (function) {
  case Function::Neg:
    return -x;
  case Function::Abs:
    return !isUnsigned && a < 0 ? -x : x;
  case Function::Add:
    return x + y;
  case Function::Sub:
    return x - y;
  case Function::Mul:
    return x * y;
  case Function::Div:
    return divide(a, b, isUnsigned);
  case Function::Rem:
    return b == 0 ? 0 : x - divide(a, b, isUnsigned) * y;
  case Function::Pow:
    return raise(x, count);
  case Function::Max:
    return isLess ? y : x;
  case Function::Min:
    return isLess ? x : y;
  case Function::And:
    return x & y;
  case Function::Or:
    return x | y;
  case Function::Xor:
    return x ^ y;
  case Function::Shl:
    return x << shift;
  case Function::Shr:
    return isUnsigned ? x >> shift : a >> shift;
  case Function::Nibble:
    return llvm::SignExtend64<4>(b != 0 ? x >> 4 : x);
  case Function::Eq:
    return a == b;
  case Function::Ne:
    return a != b;
  case Function::Lt:
    return isLess;
  case Function::Le:
    return isLess || a == b;
  default:
    llvm_unreachable("the verifier admits no other function on integers");
  }
}

int64_t applyToIntegers(Function function, Type element, int64_t a, int64_t b) {
  return static_cast<int64_t>(applyToBits(function, element, a, b));
}

static int64_t truncateToInteger(double value, Type element) {
  if (element.isUnsignedInteger(64) && value >= 0x1p63 && value < 0x1p64)
    return static_cast<int64_t>(static_cast<uint64_t>(value));
  if (element.isInteger(64) || element.isUnsignedInteger(32))
    return std::fabs(value) < 0x1p63 ? static_cast<int64_t>(value) : INT64_MIN;
  return std::fabs(value) < 0x1p31 ? static_cast<int32_t>(value) : INT32_MIN;
}

/// Rounds once: through double, a large integer would be rounded twice on its way to float.
template <typename Integer>
static double toReal(Integer value, Type element) {
  return element.isF64() ? static_cast<double>(value) : static_cast<float>(value);
}

static void convert(const HostTensor &input, HostTensor &result) {
  Type to = result.getElement();
  bool fromReal = isa<FloatType>(input.getElement());
  bool fromUnsigned = input.getElement().isUnsignedInteger();
  for (int64_t index = 0; index < result.getCount(); ++index) {
    double real = fromReal ? input.getReal(index) : 0;
    int64_t integer = fromReal ? 0 : input.getInteger(index);
    if (to.isInteger(1))
      result.setInteger(index, real != 0 || integer != 0 ? 1 : 0);
    else if (isa<IntegerType>(to))
      result.setInteger(index, fromReal ? truncateToInteger(real, to) : integer);
    else if (fromReal)
      result.setReal(index, real);
    else
      result.setReal(index, fromUnsigned ? toReal(static_cast<uint64_t>(integer), to) : toReal(integer, to));
  }
}

static void dequantize(ArrayRef<HostTensor> inputs, HostTensor &result) {
  convert(inputs[0], result);
  for (int64_t index = 0; index < result.getCount(); ++index) {
    auto steps = static_cast<float>(result.getReal(index) - inputs[2].getReal(index));
    result.setReal(index, steps * inputs[1].getReal(index));
  }
}

static void saturate(ArrayRef<HostTensor> inputs, HostTensor &result) {
  for (int64_t index = 0; index < result.getCount(); ++index) {
    double raised = std::fmax(inputs[0].getReal(index), inputs[1].getReal(index));
    result.setInteger(index, std::llrint(std::fmin(raised, inputs[2].getReal(index))));
  }
}

void mapElements(Function function, ArrayRef<HostTensor> inputs, HostTensor &result) {
  const HostTensor &a = inputs.front();
  const HostTensor &b = inputs.back();
  int64_t count = result.getCount();
  if (function == Function::Convert) {
    convert(a, result);
  } else if (function == Function::Dequantize) {
    dequantize(inputs, result);
  } else if (function == Function::Saturate) {
    saturate(inputs, result);
  } else if (function == Function::Bitcast) {
    result.copy(0, a, 0, count);
  } else if (function == Function::Complex) {
    for (int64_t index = 0; index < 2 * count; ++index)
      std::memcpy(result.getData() + index * a.getWidth(),
                  inputs[index % 2].getData() + index / 2 * a.getWidth(), a.getWidth());
  } else if (function == Function::Real || function == Function::Imag) {
    const char *parts = a.getData() + (function == Function::Imag ? result.getWidth() : 0);
    for (int64_t index = 0; index < count; ++index)
      std::memcpy(result.getData() + index * result.getWidth(), parts + index * a.getWidth(),
                  result.getWidth());
  } else if (function == Function::Select) {
    for (int64_t index = 0; index < count; ++index)
      result.copy(index, inputs[a.getInteger(index) != 0 ? 1 : 2], index);
  } else if (isa<IntegerType>(a.getElement())) {
    for (int64_t index = 0; index < count; ++index)
      result.setInteger(index,
                        applyToIntegers(function, a.getElement(), a.getInteger(index), b.getInteger(index)));
  } else if (prim::isComparison(function)) {
    for (int64_t index = 0; index < count; ++index)
      result.setInteger(index, applyToReals(function, a.getReal(index), b.getReal(index)) != 0 ? 1 : 0);
  } else {
    for (int64_t index = 0; index < count; ++index)
      result.setReal(index, applyToReals(function, a.getReal(index), b.getReal(index)));
  }
}

} // namespace sluice
