// Distributions that are drawn by rejection, with TensorFlow's use of its stream. After the key and the
// counter, each op takes vectors of f64 parameters, and gives f64 [samples, parameters].
#include "runtime/ops/Draws.h"

#include <utility>

using namespace sluice::runtime;

/// Each value starts this far into the stream after the one before.
static constexpr uint64_t kBlocksPerValue = 256;
static constexpr uint64_t kBlocksPerSmallBinomial = 42;
/// From this mean on, counting events one by one takes too long.
static constexpr double kLargeMean = 10;
static constexpr int64_t kValuesWorthAThread = 256;

static std::array<double, 2> drawUniforms(Philox &stream) {
  return {drawUniform<double>(stream), drawUniform<double>(stream)};
}

namespace {
/// A block makes two numbers, of which the second is used first.
template <std::array<double, 2> (*drawPair)(Philox &)>
class Supply {
public:
  explicit Supply(Philox &stream) : stream(stream) {}

  double next() {
    if (std::exchange(hasSpare, !hasSpare))
      return pair[0];
    pair = drawPair(stream);
    return pair[1];
  }

private:
  Philox &stream;
  std::array<double, 2> pair = {};
  bool hasSpare = false;
};

using Uniforms = Supply<drawUniforms>;
using Normals = Supply<drawNormals<double>>;
} // namespace

/// `std::lgamma` writes a global.
static double logFactorial(double k) {
  int sign = 0;
  return lgamma_r(k + 1, &sign);
}

/// Marsaglia and Tsang, "A Simple Method for Generating Gamma Variables" (2000).
static double drawGamma(Philox stream, double alpha) {
  Uniforms uniforms(stream);
  Normals normals(stream);
  if (alpha == 1)
    return -std::log1p(-uniforms.next());
  double d = alpha < 1 ? alpha + 2.0 / 3 : alpha - 1.0 / 3;
  double c = 1.0 / 3 / std::sqrt(d);
  while (true) {
    double x = normals.next();
    double root = 1 + c * x;
    if (root <= 0)
      continue;
    double v = root * root * root;
    double u = uniforms.next();
    if (u < 1 - 0.0331 * (x * x) * (x * x) || std::log(u) < 0.5 * x * x + d * (1 - v + std::log(v)))
      return alpha < 1 ? d * v * std::pow(uniforms.next(), 1 / alpha) : d * v;
  }
}

static double drawSmallPoisson(Philox stream, double rate) {
  Uniforms uniforms(stream);
  double threshold = std::exp(-rate);
  int64_t events = 0;
  double product = uniforms.next();
  while (product > threshold) {
    product *= uniforms.next();
    ++events;
  }
  return static_cast<double>(events);
}

/// PTRS of Hörmann, "The Transformed Rejection Method for Generating Poisson Random Variables" (1993).
static double drawLargePoisson(Philox stream, double rate) {
  if (!std::isfinite(rate))
    return rate;
  Uniforms uniforms(stream);
  double b = 0.931 + 2.53 * std::sqrt(rate);
  double a = -0.059 + 0.02483 * b;
  while (true) {
    double u = uniforms.next() - 0.5;
    double v = uniforms.next();
    double margin = 0.5 - std::abs(u);
    double k = std::floor((2 * a / margin + b) * u + rate + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2))
      return k;
    if (k < 0 || (margin < 0.013 && v > margin))
      continue;
    double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    if (std::log(height) <= -rate + k * std::log(rate) - logFactorial(k))
      return k;
  }
}

/// The gaps between successes are geometric.
static double drawSmallBinomial(Philox stream, double trials, double chance) {
  Uniforms uniforms(stream);
  auto drawGap = [&] { return std::ceil(std::log(uniforms.next()) / std::log1p(-chance)); };
  int64_t successes = 0;
  double used = drawGap();
  while (used <= trials) {
    used += drawGap();
    ++successes;
  }
  return static_cast<double>(successes);
}

/// What Stirling's formula leaves of the logarithm of k!.
static double getStirlingError(double k) {
  double n = k + 1;
  if (n <= 10)
    return logFactorial(k) - ((k + 0.5) * std::log(n) - n + 0.5 * std::log(2 * std::numbers::pi));
  return (1.0 / 12 - (1.0 / 360 - 1.0 / 1260 / (n * n)) / (n * n)) / n;
}

/// BTRS of Hörmann, "The Generation of Binomial Random Variates" (1993).
static double drawLargeBinomial(Philox stream, double n, double chance) {
  Uniforms uniforms(stream);
  double spread = std::sqrt(n * chance * (1 - chance));
  double b = 1.15 + 2.53 * spread;
  double a = -0.0873 + 0.0248 * b + 0.01 * chance;
  double odds = chance / (1 - chance);
  double mode = std::floor((n + 1) * chance);
  auto getLogRatioToMode = [&](double k) {
    return (mode + 0.5) * std::log((mode + 1) / (odds * (n - mode + 1))) +
           (n + 1) * std::log((n - mode + 1) / (n - k + 1)) +
           (k + 0.5) * std::log(odds * (n - k + 1) / (k + 1)) + getStirlingError(mode) +
           getStirlingError(n - mode) - getStirlingError(k) - getStirlingError(n - k);
  };
  while (true) {
    double u = uniforms.next() - 0.5;
    double v = uniforms.next();
    double margin = 0.5 - std::abs(u);
    double k = std::floor((2 * a / margin + b) * u + (n * chance + 0.5));
    if (margin >= 0.07 && v <= 0.92 - 4.2 / b)
      return k;
    double height = v * (2.83 + 5.1 / b) * spread / (a / (margin * margin) + b);
    if (k >= 0 && k <= n && std::log(height) <= getLogRatioToMode(k))
      return k;
  }
}

/// `draw` gets the number of a parameter, and that of the value, which counts all samples of one parameter
/// before those of the next.
template <typename Draw>
static bool fillSamples(Call &call, Draw draw) {
  struct Arguments {
    std::span<double> values;
    std::span<const int64_t> shape;
    Draw draw;
  } arguments{call.output<double>(0), getShape(call.getOutput(0)), draw};
  auto kernel = [](const void *packed, int64_t begin, int64_t end, void *) {
    const auto &[values, shape, drawOne] = *static_cast<const Arguments *>(packed);
    for (int64_t index = begin; index < end; ++index) {
      int64_t parameter = index % shape[1];
      values[index] = drawOne(parameter, parameter * shape[0] + index / shape[1]);
    }
  };
  return call.context.launch(kernel, &arguments, std::ssize(arguments.values), kValuesWorthAThread, 0);
}

/// Takes the shapes, alpha.
SLUICE_OP(random_gamma) {
  Philox stream = getStream(call);
  std::span<const double> alphas = call.input<double>(2);
  return fillSamples(call, [&](int64_t parameter, uint64_t value) {
    return drawGamma(stream.skip(value * kBlocksPerValue), alphas[parameter]);
  });
}

/// Takes the rates.
SLUICE_OP(random_poisson) {
  Philox stream = getStream(call);
  std::span<const double> rates = call.input<double>(2);
  return fillSamples(call, [&](int64_t parameter, uint64_t value) {
    Philox own = stream.skip(value * kBlocksPerValue);
    double rate = rates[parameter];
    return rate < kLargeMean ? drawSmallPoisson(own, rate) : drawLargePoisson(own, rate);
  });
}

/// Takes the numbers of trials, chances of at most a half, and their products as the graph's type rounds
/// them.
SLUICE_OP(random_binomial) {
  Philox stream = getStream(call);
  std::span<const double> allTrials = call.input<double>(2);
  std::span<const double> chances = call.input<double>(3);
  std::span<const double> means = call.input<double>(4);
  return fillSamples(call, [&](int64_t parameter, uint64_t value) -> double {
    double trials = allTrials[parameter];
    double chance = chances[parameter];
    if (trials <= 0 || chance <= 0)
      return 0;
    if (!std::isfinite(trials * chance))
      return NAN;
    return means[parameter] < kLargeMean
               ? drawSmallBinomial(stream.skip(value * kBlocksPerSmallBinomial), trials, chance)
               : drawLargeBinomial(stream.skip(value * kBlocksPerValue), trials, chance);
  });
}
