// Special functions, computed in float64, and other rare element-wise ops.
#include "compiler/lower/ops/math/Special.h"

#include "compiler/lower/OpRecord.h"
#include "compiler/prim/builder/Complex.h"
#include "dialects/common/ElementTypes.h"

#include <numbers>

using namespace mlir;
using std::numbers::pi;

namespace sluice::lower {

/// The Bernoulli numbers B2, B4, ..., of the asymptotic series.
static constexpr double kBernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                        5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
/// Recurrences first move an argument this far from zero, where those series are exact in float64.
static constexpr int kShift = 10;

static Tensor power(Operand base, Operand exponent) { return map(Function::Pow, {base, exponent}); }
static Tensor isPole(Tensor x) { return (x <= 0) & (x == floor(x)); }

/// The sum of B(2k) * getFactor(2k) / x^(2k - 2), for k from 1.
static Tensor sumBernoulliSeries(Tensor x, llvm::function_ref<double(double)> getFactor) {
  Tensor step = 1 / (x * x);
  Tensor sum = x.scalar(0.0);
  for (int k = std::ssize(kBernoulli); k > 0; --k)
    sum = sum * step + kBernoulli[k - 1] * getFactor(2 * k);
  return sum;
}

Tensor logGamma(Tensor x) {
  Tensor positive = where(x < 0, 1 - x, x);
  Tensor isSmall = positive < kShift;
  Tensor factors = positive;
  for (int term = 1; term < kShift; ++term)
    factors = factors * (positive + term);
  Tensor y = where(isSmall, positive + kShift, positive);
  Tensor stirling = (y - 0.5) * log(y) - y + 0.5 * std::log(2 * pi) +
                    sumBernoulliSeries(y, [](double n) { return 1 / (n * (n - 1)); }) / y;
  Tensor direct = where((positive == 1) | (positive == 2), 0, stirling - log(where(isSmall, factors, 1)));
  Tensor sine = map(Function::Sin, {pi * (x - map(Function::Round, {x}))});
  return where(isPole(x) | (x == kInfinity), kInfinity, where(x < 0, log(pi / abs(sine)) - direct, direct));
}

static Tensor digamma(Tensor x) {
  Tensor positive = where(x < 0, 1 - x, x);
  Tensor y = positive + kShift;
  Tensor direct = log(y) - 0.5 / y - sumBernoulliSeries(y, [](double n) { return 1 / n; }) / (y * y);
  for (int term = 0; term < kShift; ++term)
    direct = direct - 1 / (positive + term);
  Tensor tangent = map(Function::Tan, {pi * (x - map(Function::Round, {x}))});
  return where(isPole(x), kNan, where(x < 0, direct - pi / tangent, direct));
}

/// Hurwitz's zeta function for a positive `q`, by the Euler-Maclaurin formula.
static Tensor sumZeta(Tensor x, Tensor q) {
  Emitter &emit = x.getEmitter();
  Tensor terms = emit.iota(kShift).to(x.element());
  Tensor first = power(q.insertAxis(q.rank()) + terms, -x.insertAxis(x.rank()));
  Tensor y = q + kShift;
  Tensor tail = y / (x - 1) + 0.5;
  Tensor factor = x / (2 * y);
  for (auto [index, bernoulli] : llvm::enumerate(kBernoulli)) {
    auto n = static_cast<double>(2 * index + 2);
    tail = tail + bernoulli * factor;
    factor = factor * (x + (n - 1)) * (x + n) / ((n + 1) * (n + 2) * y * y);
  }
  Tensor scale = power(y, -x);
  return first.reduce(Function::Add, first.rank() - 1) + where(scale == 0, 0, tail * scale);
}

/// Where `q` is negative, the terms before 0 are a difference of two more such sums, mirrored.
static Tensor zeta(Tensor x, Tensor q) {
  Tensor isNegative = q < 0;
  Tensor fraction = where(isNegative, q - floor(q), 0.5);
  Tensor before =
      sumZeta(x, where(isNegative, floor(q) + 1 - q, 1)) - sumZeta(x, where(isNegative, 1 - q, 1));
  Tensor sum =
      sumZeta(x, where(isNegative, fraction, q)) + where(isNegative, power(-1, stopGradient(x)), 0) * before;
  Tensor atPole = where(x == 2 * floor(0.5 * x), x.scalar(kInfinity), kNan);
  return where(x == 1, kInfinity, where(x < 1, kNan, where(isPole(q), atPole, sum)));
}

static Tensor polygamma(Tensor n, Tensor x) {
  // The side that is not chosen must stay finite, or its gradient would be NaN.
  Tensor order = where(n == 0, 2, n + 1);
  Tensor derivative = power(-1, order) * exp(logGamma(order)) * zeta(order, x);
  return where((n < 0) | (n != floor(n)), kNan, where(n == 0, digamma(x), derivative));
}

/// The x with erfc(x) = `rest`, for `rest` from 0 to 1, and `erf` = 1 - `rest`. Winitzki's estimate is good
/// to 0.2%, and each of Halley's steps triples the digits.
static Tensor invertErrorFunction(Tensor erf, Tensor rest) {
  constexpr double kShape = 0.147;
  Tensor logarithm = log(rest * (2 - rest));
  Tensor middle = 2 / (pi * kShape) + 0.5 * logarithm;
  Tensor x = sqrt(max(sqrt(middle * middle - logarithm / kShape) - middle, 0));
  for (int step = 0; step < 4; ++step) {
    Tensor excess = where(erf < 0.5, map(Function::Erf, {x}) - erf, rest - map(Function::Erfc, {x}));
    x = x - excess / (2 * std::numbers::inv_sqrtpi * exp(-x * x) + x * excess);
  }
  return where(rest == 0, kInfinity, where(erf == 0, 0, x));
}

Tensor inverseErf(Tensor y) { return sign(y) * invertErrorFunction(abs(y), 1 - abs(y)); }

static Tensor normalQuantile(Tensor p) {
  return std::numbers::sqrt2 * sign(p - 0.5) * invertErrorFunction(abs(2 * p - 1), 2 * min(p, 1 - p));
}

static Tensor getWide(Node &node, size_t input) {
  if (!node.input(input).isReal())
    (void)node.fail("it needs real numbers");
  return node.input(input).to(node.emit.builder.getF64Type());
}

template <Tensor (*formula)(Tensor)>
static Results lowerUnarySpecial(Node &node) {
  return formula(getWide(node, 0)).to(node.outputType());
}

template <Tensor (*formula)(Tensor, Tensor)>
static Results lowerBinarySpecial(Node &node) {
  return formula(getWide(node, 0), getWide(node, 1)).to(node.outputType());
}

static Results lowerPopulationCount(Node &node) {
  Tensor x = node.input(0);
  if (!isa<IntegerType>(x.element()) || isString(x.element()))
    return node.fail("it needs integers");
  Tensor shifts = node.emit.iota(x.element().getIntOrFloatBitWidth()).to(x.element());
  return (map(Function::Shr, {x.insertAxis(x.rank()), shifts}) & 1)
      .to(node.outputType())
      .reduce(Function::Add, x.rank());
}

/// Neighbouring floats of one sign have neighbouring bits.
static Results lowerNextAfter(Node &node) {
  Tensor x = node.input(0);
  Tensor target = node.input(1);
  if (!x.isReal())
    return node.fail("it needs real numbers");
  Type integer = node.emit.builder.getIntegerType(x.element().getIntOrFloatBitWidth());
  Tensor start = where(x == 0, where(target < 0, x.scalar(-0.0), 0.0), x);
  Tensor bits = map(Function::Bitcast, {start}, integer);
  Tensor next =
      map(Function::Bitcast, {where((x == 0) | ((x < target) == (x > 0)), bits + 1, bits - 1)}, x.element());
  Tensor y = where((x != x) | (target != target), kNan, where(x == target, target, next));
  return withRule(Rule::Through, y, x.broadcastTo(y.shape()));
}

static Results lowerApproximateEqual(Node &node) {
  Tensor x = node.input(0);
  if (!node.hasRank(1, x.rank()))
    return {};
  return abs(x - node.input(1).withShape(x.shape(), "the sizes of the two inputs")) < node.real("tolerance");
}

ArrayRef<OpRecord> getSpecialOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"ApproximateEqual", lowerApproximateEqual, Widened | KeepsRank},
      {"Digamma", lowerUnarySpecial<digamma>, Elementwise},
      {"Erfinv", lowerUnarySpecial<inverseErf>, Elementwise},
      {"Lgamma", lowerUnarySpecial<logGamma>, Elementwise},
      {"Ndtri", lowerUnarySpecial<normalQuantile>, Elementwise},
      {"NextAfter", lowerNextAfter, Elementwise},
      {"Polygamma", lowerBinarySpecial<polygamma>, Elementwise},
      {"PopulationCount", lowerPopulationCount, Elementwise},
      {"Zeta", lowerBinarySpecial<zeta>, Elementwise},
  };
  return kOps;
}

} // namespace sluice::lower
