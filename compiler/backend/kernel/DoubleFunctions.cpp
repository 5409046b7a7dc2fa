#include "compiler/backend/kernel/DoubleFunctions.h"

#include "compiler/backend/kernel/Double.h"

#include <numbers>

using namespace mlir;
using sluice::prim::Function;

namespace sluice::codegen {

namespace {

/// e^x = 2^n (1 + fraction).
struct SplitPower {
  Double n;
  Double fraction;
};

} // namespace

static constexpr uint64_t kFractionBits = 52;
static constexpr double kExponentBias = 1023;
/// The first part has so few bits that its product with any exponent is exact.
static constexpr double kLn2Head = 0x1.62e42feep-1; // NOLINT(modernize-use-std-numbers)
static constexpr double kLn2Tail = 0x1.a39ef35793c76p-33;

/// For a whole `n` that is the exponent of a normal number.
static Double raiseTwo(Double n) {
  return (n + (kWholeRounder + kExponentBias)).onBits(Function::Shl, kFractionBits);
}

/// By Taylor's series of e^r, where |r| <= ln 2 / 2.
static SplitPower splitPower(Double x) {
  SmallVector<double> series = {0.5};
  for (int power = 3; power <= 13; ++power)
    series.push_back(series.back() / power);
  Double n = roundProduct(x, std::numbers::log2e);
  Double r = n.timesPlus(x.constant(-kLn2Tail), n.timesPlus(x.constant(-kLn2Head), x));
  return {n, (r * r).timesPlus(r.evaluate(series), r)};
}

/// The scale comes in two halves, since 2^n may be no double although the result is one.
static Double computeExp(Double x) {
  auto [n, fraction] = splitPower(x.clamp(-750, 710));
  Double half = roundProduct(n, 0.5);
  return (fraction + 1.0) * raiseTwo(half) * raiseTwo(n - half);
}

/// For `x` from -40 to 710. It goes by way of half the result, for the same reason.
static Double computeBoundedExpm1(Double x) {
  auto [n, fraction] = splitPower(x);
  Double halfPower = raiseTwo(n - 1.0);
  return (halfPower.timesPlus(fraction, halfPower - 0.5) * 2.0).except(n.equals(0), fraction);
}

static Double computeExpm1(Double x) { return computeBoundedExpm1(x.clamp(-40, 710)).except(x.equals(0), x); }

static Double computeTanh(Double x) {
  Double grown = computeBoundedExpm1(x.abs().with(Function::Min, 20.0) * 2.0);
  return (grown / (grown + 2.0)).withSignOf(x);
}

/// log(x) + `correction`. With x = 2^n (1 + f) and s = f / (2 + f), log(1 + f) is 2 atanh(s), whose series
/// converges fast.
static Double computeLog(Double x, Double correction) {
  SmallVector<double> series;
  for (int power = 3; power <= 21; power += 2)
    series.push_back(2.0 / power);
  // The exponent goes up by one where the fraction would pass the root of two.
  uint64_t carry = std::bit_cast<uint64_t>(1.0) - std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2);
  Double exponent = x.onBits(Function::Add, carry).onBits(Function::Shr, kFractionBits);
  Double n = exponent.onBits(Function::Or, x.constant(kWholeRounder)) - (kWholeRounder + kExponentBias);
  Double scale = exponent.onBits(Function::Shl, kFractionBits).onBits(Function::Sub, x.constant(1));
  Double f = x.onBits(Function::Sub, scale) - 1.0;

  Double s = f / (f + 2.0);
  Double square = s * s;
  Double small =
      s.timesPlus(square * square.evaluate(series) - f, n.timesPlus(x.constant(kLn2Tail), correction));
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  return x.except(x.isBelow(kEndless), n.timesPlus(x.constant(kLn2Head), f + small))
      .except(x.equals(0), x.constant(-kEndless))
      .except(x.isBelow(0), x.constant(std::numeric_limits<double>::quiet_NaN()));
}

/// The correction is for what rounding `1 + x` has lost.
static Double computeLog1p(Double x) {
  Double sum = x + 1.0;
  return computeLog(sum, (x - (sum - 1.0)) / sum).except(sum.equals(1), x);
}

/// Both polynomials interpolate at Chebyshev's nodes. From 6 on, the result rounds to 1.
static Double computeErf(Double x) {
  // erf(x) / x, in x^2, up to 1.
  static constexpr double kNearZero[] = {
      1.1283791670955126, // NOLINT(modernize-use-std-numbers)
      -0.37612638903183543,    0.11283791670945006,    -0.02686617064323777,   0.0052239776071164225,
      -0.0008548325975389692,  0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
      -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10};
  // erfc(x) e^(x^2), in (x - 2) / (x + 2), from 1 to 6.
  static constexpr double kFarOut[] = {
      0.25539567631050575,     -0.4271858474139579,    0.24165819424246987,    -0.07897858101585253,
      0.00373289240349224,     0.006997461747753573,   -0.0008471431980760424, -0.0009819773208131022,
      4.3554202452705896e-05,  0.00017436697232946864, 2.754312818566672e-05,  -2.7647305443610053e-05,
      -1.4067532694582058e-05, 1.820143195975009e-06,  3.917059299925389e-06};
  Double size = x.abs().with(Function::Min, 6.0);
  Double square = size * size;
  auto [n, fraction] = splitPower(square * -1.0);
  Double complement = (fraction + 1.0) * raiseTwo(n) * ((size - 2.0) / (size + 2.0)).evaluate(kFarOut);
  return (x.constant(1) - complement)
      .except(size.isBelow(1), size * square.evaluate(kNearZero))
      .withSignOf(x);
}

/// For arguments that were float32, whose rounding hides that of the logarithm.
static Double computePow(Double x, Double y) {
  Double one = x.constant(1);
  Double size = computeExp(y * computeLog(x.abs(), x.constant(0))).except(x.abs().equals(1), one);
  Value isWhole = y.floor().with(Function::Eq, y).value;
  Value isOdd = (y - (y * 0.5).floor() * 2.0).equals(1);
  // Only a finite negative number has no powers between the whole ones.
  Double fractional = size.except(x.isBelow(0), x.constant(std::numeric_limits<double>::quiet_NaN()))
                          .except(x.equals(-std::numeric_limits<double>::infinity()), size);
  return fractional.except(isWhole, size.except(isOdd, size.withSignOf(x))).except(y.equals(0), one);
}

Value approximatePowerOfFloats(Code &code, Value x, Value y) {
  return computePow({&code, x}, {&code, y}).value;
}

Value approximateDouble(Code &code, Function function, Value x) {
  Double argument = {&code, x};
  switch (function) {
  case Function::Exp:
    return computeExp(argument).value;
  case Function::Expm1:
    return computeExpm1(argument).value;
  case Function::Log:
    return computeLog(argument, argument.constant(0)).value;
  case Function::Log1p:
    return computeLog1p(argument).value;
  case Function::Tanh:
    return computeTanh(argument).value;
  default:
    return computeErf(argument).value;
  }
}

} // namespace sluice::codegen
