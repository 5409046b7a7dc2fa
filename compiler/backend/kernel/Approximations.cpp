#include "compiler/backend/kernel/Approximations.h"

#include "compiler/backend/kernel/Functions.h"

#include <numbers>

using namespace mlir;
using sluice::prim::Function;

namespace sluice::codegen {

static Value makeReal(Code &code, float number) { return makeScalar(code, code.getF32FloatAttr(number)); }

static Value apply(Code &code, Function function, Value a, Value b) {
  return applyFunction(code, function, code.getF32Type(), {a, b});
}

static Value clamp(Code &code, Value x, float low, float high) {
  return apply(code, Function::Min, apply(code, Function::Max, x, makeReal(code, low)), makeReal(code, high));
}

/// The lowest coefficient comes first.
static Value evaluatePolynomial(Code &code, ArrayRef<float> coefficients, Value x, float scale = 1) {
  Value sum = makeReal(code, scale * coefficients.back());
  for (float coefficient : llvm::reverse(coefficients.drop_back()))
    sum = multiplyAdd(code, sum, x, makeReal(code, scale * coefficient));
  return sum;
}

/// x = n ln 2 + r. The result is 2^(n - 1) times 2 e^r, since 2^128 is no float although e^r 2^128 may be
/// one.
Value approximateExp(Code &code, Value x) {
  // The least relative error on |r| <= ln 2 / 2.
  static constexpr float kCoefficients[] = {
      1, 0.999999702F, 0.499991477F, 0.166676372F, 0.0418980978F, 0.00829028338F};
  // Adding this rounds to a whole number, and leaves the exponent of 2^(n - 1) in the lowest bits.
  constexpr float kRounder = 0x1.8p23F + 126;
  // The first part has so few bits that its product with n is exact.
  constexpr float kHighLn2 = 0x1.62e4p-1F; // NOLINT(modernize-use-std-numbers)
  constexpr auto kLowLn2 = static_cast<float>(std::numbers::ln2 - kHighLn2);

  x = clamp(code, x, -87.5F, 89);
  Value shifted =
      multiplyAdd(code, x, makeReal(code, std::numbers::log2e_v<float>), makeReal(code, kRounder));
  Value n = apply(code, Function::Sub, shifted, makeReal(code, kRounder));
  Value r =
      multiplyAdd(code, n, makeReal(code, -kLowLn2), multiplyAdd(code, n, makeReal(code, -kHighLn2), x));

  Type real = code.getF32Type();
  Type integer = code.getIntegerType(32, /*isSigned=*/false);
  Value bits = applyFunction(code, Function::Bitcast, real, shifted, integer);
  bits = applyFunction(code, Function::Shl, integer, {bits, makeScalar(code, code.getI32IntegerAttr(23))});
  Value power = applyFunction(code, Function::Bitcast, integer, bits, real);
  return apply(code, Function::Mul, evaluatePolynomial(code, kCoefficients, r, /*scale=*/2), power);
}

/// x P(x^2) / Q(x^2), with the least relative error up to 3.92, where erf rounds to 1. Beyond, it passes 1.
Value approximateErf(Code &code, Value x) {
  static constexpr float kNumerator[] = {1.12837911F,    0.19040525F,     0.0527485795F,
                                         0.00376557047F, 0.000284882553F, 2.05010679e-06F};
  static constexpr float kDenominator[] = {
      1, 0.502075016F, 0.114108622F, 0.0149691207F, 0.00116252596F, 3.80919118e-05F};
  x = clamp(code, x, -5, 5);
  Value square = apply(code, Function::Mul, x, x);
  Value numerator = apply(code, Function::Mul, x, evaluatePolynomial(code, kNumerator, square));
  return clamp(code, apply(code, Function::Div, numerator, evaluatePolynomial(code, kDenominator, square)),
               -1, 1);
}

} // namespace sluice::codegen
