// The formulas are those of NIST's Digital Library of Mathematical Functions, whose sections the comments
// name.
#include "runtime/ops/numeric/SpecialFunctions.h"

#include "runtime/ops/Parallel.h"
#include "runtime/ops/numeric/ComplexNumber.h"

#include <numbers>

using std::numbers::pi;

namespace sluice::runtime {

static constexpr double kNegligible = 0x1p-54;
/// The incomplete functions need about the root of their parameters.
static constexpr int kMostTerms = 10'000'000;

/// The sum of `getWeight(k) * term(k)` from k = 0, where the first term is 1 and `getRatio(k)` leads to term
/// k.
static double sumSeries(const auto &getRatio, const auto &getWeight) {
  double sum = getWeight(0.0);
  double term = 1;
  for (int k = 1; k < kMostTerms && std::abs(term) > kNegligible * std::abs(sum); ++k) {
    term *= getRatio(k);
    sum += term * getWeight(k);
  }
  return sum;
}

static double sumSeries(const auto &getRatio) {
  return sumSeries(getRatio, [](double) { return 1.0; });
}

/// 10.25 and 10.40.
static double scaledBesselI(int order, double x) {
  if (x < 0)
    return order == 0 ? scaledBesselI(0, -x) : -scaledBesselI(1, -x);
  if (x < 25)
    return std::exp(-x) * (order == 0 ? 1 : x / 2) *
           sumSeries([&](double k) { return x * x / (4 * k * (k + order)); });
  return sumSeries([&](double k) { return ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x); }) /
         std::sqrt(2 * pi * x);
}

/// The integral of 10.32.9 falls so fast that the trapezoidal rule is exact.
static double scaledBesselK(int order, double x) {
  if (x == 0 || std::isinf(x))
    return x >= 0 ? 1 / std::abs(x) : NAN;
  double step = std::min(0.2, 0.5 / std::sqrt(x));
  double sum = x > 0 ? 0.5 : NAN;
  double height = 1;
  for (int k = 1; height > kNegligible * sum; ++k) {
    double half = std::sinh(k * step / 2);
    height = std::exp(-2 * x * half * half) * std::cosh(order * k * step);
    sum += height;
  }
  return sum * step;
}

/// 7.6 and 7.12.
static double dawson(double x) {
  if (std::abs(x) >= 7)
    return sumSeries([&](double k) { return (2 * k - 1) / (2 * x * x); }) / (2 * x);
  return x * std::exp(-x * x) *
         sumSeries([&](double k) { return x * x / k; }, [](double k) { return 1 / (2 * k + 1); });
}

/// 6.6 and 6.12. As in TensorFlow, a negative x is outside the domain.
static double exponentialIntegral(double x) {
  if (x >= 45)
    return std::isinf(x) ? x : std::exp(x) / x * sumSeries([&](double k) { return k / x; });
  return std::numbers::egamma + std::log(x) +
         x * sumSeries([&](double k) { return x / (k + 1); }, [](double k) { return 1 / (k + 1); });
}

/// C(x) + iS(x), by 7.6, and by the continued fraction of 7.9 for the complementary error function.
static Complex fresnel(double x) {
  if (x < 0)
    return -fresnel(-x);
  double phase = pi / 2 * x * x;
  if (x < 1.5) {
    auto sum = [&](double odd) {
      return sumSeries([&](double k) { return -phase * phase / ((2 * k + odd) * (2 * k + odd - 1)); },
                       [&](double k) { return 1 / (4 * k + 2 * odd + 1); });
    };
    return {x * sum(0), x * phase * sum(1)};
  }
  Complex limit(0.5, 0.5);
  if (std::isinf(phase))
    return limit;
  Complex tail = 0;
  for (int k = 100; k > 0; --k)
    tail = Complex(-2.0 * k * (2 * k - 1)) / (Complex(4 * k + 1, -2 * phase) + tail);
  return limit - Complex(std::cos(phase), std::sin(phase)) * x / (Complex(1, -2 * phase) + tail);
}

/// The dilogarithm of 1 - x, by 25.12.
static double spence(double x) {
  if (x <= 0)
    return x == 0 ? pi * pi / 6 : NAN;
  if (x > 1)
    return -spence(1 / x) - std::log(x) * std::log(x) / 2;
  double z = std::min(x, 1 - x);
  double series = z * sumSeries([&](double) { return z; }, [](double k) { return 1 / ((k + 1) * (k + 1)); });
  return x >= 0.5 ? series : pi * pi / 6 - std::log(x) * std::log1p(-x) - series;
}

/// `std::lgamma` writes a global.
static double logGamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

/// Of a positive number, by 5.5 and 5.11.
static double digamma(double x) {
  if (x < 30)
    return digamma(x + 1) - 1 / x;
  double r = 1 / (x * x);
  return std::log(x) - 0.5 / x - r * (1.0 / 12 - r * (1.0 / 120 - r * (1.0 / 252 - r / 240)));
}

namespace {
/// Lentz's method for 1 / (b0 + a1 / (b1 + ...)). It also follows the derivative of the logarithm by a
/// parameter.
class ContinuedFraction {
public:
  ContinuedFraction(double b, double bSlope) : value(1 / b), logSlope(-bSlope / b), upper{b, bSlope} {}

  /// False once it has converged.
  bool add(double a, double b, double aSlope = 0, double bSlope = 0) {
    for (Ratio *ratio : {&upper, &lower}) {
      double quotient = a / ratio->value;
      ratio->slope = bSlope + (aSlope - quotient * ratio->slope) / ratio->value;
      ratio->value = b + quotient == 0 ? 1e-300 : b + quotient;
    }
    double factor = lower.value / upper.value;
    double change = lower.slope / lower.value - upper.slope / upper.value;
    value *= factor;
    logSlope += change;
    return std::abs(factor - 1) > 1e-15 || std::abs(change) > 1e-14 * std::abs(logSlope);
  }

  double value;
  double logSlope;

private:
  /// Of two successive denominators or numerators.
  struct Ratio {
    double value;
    double slope;
  };
  Ratio upper;
  Ratio lower = {INFINITY, 0};
};

/// The smaller of the two incomplete gamma functions, roughly, is `share * x^a exp(-x) / Gamma(a)`.
struct GammaTail {
  bool isLower;
  double share;
  /// The derivative of the tail's logarithm by a.
  double logSlope;
};
} // namespace

/// 8.7 and 8.9, for positive and finite arguments.
static GammaTail findGammaTail(double a, double x) {
  double logSlope = std::log(x) - digamma(a);
  if (x >= a + 1) {
    ContinuedFraction fraction(x + 1 - a, -1);
    int k = 1;
    while (k < kMostTerms && fraction.add(k * (a - k), x + 1 - a + 2 * k, k, -1))
      ++k;
    return {false, fraction.value, logSlope + fraction.logSlope};
  }
  double sum = 0;
  double slope = 0;
  double term = 1 / a;
  double termLogSlope = -1 / a;
  for (int k = 1; k < kMostTerms && term > kNegligible * sum; ++k) {
    sum += term;
    slope += term * termLogSlope;
    term *= x / (a + k);
    termLogSlope -= 1 / (a + k);
  }
  return {true, sum, logSlope + slope / sum};
}

static double incompleteGamma(SpecialFunction function, double a, double x) {
  using enum SpecialFunction;
  if (x == 0 && function != UpperGamma)
    return 0;
  bool isValid = a > 0 && x >= 0;
  if (!isValid)
    return NAN;
  if (x == 0 || std::isinf(a))
    return function == UpperGamma ? 1 : 0;
  if (std::isinf(x))
    return function == LowerGamma ? 1 : 0;
  GammaTail tail = findGammaTail(a, x);
  double sign = tail.isLower ? 1 : -1;
  if (function == GammaSampleSlope)
    return -sign * x * tail.share * tail.logSlope;
  double value = tail.share * std::exp(a * std::log(x) - x - logGamma(a));
  if (function == LowerGammaSlope)
    return sign * value * tail.logSlope;
  return tail.isLower == (function == LowerGamma) ? value : 1 - value;
}

/// 8.17.
static double incompleteBeta(double a, double b, double x) {
  bool isValid = a > 0 && b > 0 && x >= 0 && x <= 1;
  if (!isValid)
    return NAN;
  double factor =
      std::exp(a * std::log(x) + b * std::log1p(-x) + logGamma(a + b) - logGamma(a) - logGamma(b));
  bool isMirrored = x > (a + 1) / (a + b + 2);
  if (isMirrored) {
    std::swap(a, b);
    x = 1 - x;
  }
  ContinuedFraction fraction(1, 0);
  for (int m = 0; m < kMostTerms; ++m) {
    double base = a + 2 * m;
    if (!fraction.add(-(a + m) * (a + b + m) * x / (base * (base + 1)), 1))
      break;
    fraction.add((m + 1) * (b - m - 1) * x / ((base + 1) * (base + 2)), 1);
  }
  double tail = factor * fraction.value / a;
  return isMirrored ? 1 - tail : tail;
}

double evaluate(SpecialFunction function, double first, double second, double third) {
  using enum SpecialFunction;
  switch (function) {
  case BesselI0Scaled:
    return scaledBesselI(0, first);
  case BesselI1Scaled:
    return scaledBesselI(1, first);
  case BesselJ0:
    return j0(first);
  case BesselJ1:
    return j1(first);
  case BesselK0Scaled:
    return scaledBesselK(0, first);
  case BesselK1Scaled:
    return scaledBesselK(1, first);
  case BesselY0:
    return y0(first);
  case BesselY1:
    return y1(first);
  case Dawson:
    return dawson(first);
  case ExponentialIntegral:
    return exponentialIntegral(first);
  case FresnelCosine:
    return fresnel(first).real;
  case FresnelSine:
    return fresnel(first).imaginary;
  case Spence:
    return spence(first);
  case IncompleteBeta:
    return incompleteBeta(first, second, third);
  default:
    return incompleteGamma(function, first, second);
  }
}

} // namespace sluice::runtime

using namespace sluice::runtime;

/// Takes a SpecialFunction, and its arguments as f64 of the output's shape.
SLUICE_OP(special_function) {
  auto function = static_cast<SpecialFunction>(call.integer(0));
  std::span<double> values = call.output<double>(0);
  forEachUnit(call.getThreads(), {std::ssize(values), 300}, [&](int64_t index) {
    auto get = [&](int64_t input) {
      return input < call.getInputCount() ? call.input<double>(input)[index] : 0;
    };
    values[index] = evaluate(function, get(1), get(2), get(3));
  });
  return true;
}
