// Normal numbers between any two bounds, by the three rejection methods of Robert, "Simulation of Truncated
// Normal Variables" (1995). They are chosen, and use the stream, as in TensorFlow.
#include "runtime/ops/Draws.h"

using namespace sluice::runtime;

namespace {
/// Fills `values` with standard normals from `low` to `high`, which is not below 0.
template <typename T>
class BoundedSampler {
public:
  BoundedSampler(Philox &stream, T low, T high, std::span<T> values)
      : stream(stream), low(low), high(high), values(values) {}

  /// False if rounding keeps every proposal out.
  bool fill() {
    constexpr T kWide = 1.3;
    constexpr int kMostFruitlessRounds = 1000;
    T root = std::sqrt(low * low + 4);
    T narrow = 2 * std::exp(T{0.5} + low * (low - root) / 4) / (low + root);
    for (int fruitless = 0; !values.empty(); ++fruitless) {
      size_t missing = values.size();
      if (low < -kWide || (high > kWide && low <= 0))
        proposeNormals();
      else if (high - low < narrow)
        proposeUniforms();
      else
        proposeExponentials((low + root) / 2);
      if (values.size() < missing)
        fruitless = 0;
      if (fruitless == kMostFruitlessRounds)
        return false;
    }
    return true;
  }

private:
  /// Each round uses whole blocks of the stream.
  static constexpr size_t kPerBlock = 16 / sizeof(T);

  void accept(T value, bool isAccepted) {
    if (!isAccepted || values.empty())
      return;
    values.front() = value;
    values = values.subspan(1);
  }

  void proposeNormals() {
    for (size_t pair = 0; pair < kPerBlock / 2; ++pair)
      for (T value : drawNormals<T>(stream))
        accept(value, value >= low && value <= high);
  }

  void proposeUniforms() {
    std::array<T, kPerBlock> proposals;
    for (T &value : proposals)
      value = drawUniform<T>(stream) * (high - low) + low;
    T peak = low < 0 ? 0 : low * low;
    for (T value : proposals)
      accept(value, drawUniform<T>(stream) <= std::exp((peak - value * value) / 2));
  }

  void proposeExponentials(T rate) {
    for (size_t pair = 0; pair < kPerBlock / 2; ++pair) {
      T value = -std::log(drawUniform<T>(stream)) / rate + low;
      T distance = low < rate ? rate - value : low - rate;
      accept(value, drawUniform<T>(stream) <= std::exp(-distance * distance / 2) && value < high);
    }
  }

  Philox &stream;
  T low;
  T high;
  std::span<T> values;
};
} // namespace

template <typename T>
static bool fillBounded(Call &call) {
  Philox stream = getStream(call);
  int64_t samples = call.getOutput(0).shape[1];
  for (int64_t row = 0; samples > 0 && row < call.getOutput(0).shape[0]; ++row) {
    auto get = [&](int64_t input) { return call.input<T>(input)[row]; };
    auto [mean, deviation, low, high] = std::array{get(2), get(3), get(4), get(5)};
    bool isValid = deviation > 0 && low < high && (std::isfinite(low) || std::isfinite(high));
    if (!isValid)
      return call.fail(SLUICE_INVALID_ARGUMENT,
                       "the deviation must be positive, minval below maxval, and one of those finite");
    if (std::isinf(low) || high < mean) {
      std::swap(low, high);
      deviation = -deviation;
    }
    std::span<T> values = call.output<T>(0).subspan(row * samples, samples);
    if (!BoundedSampler<T>(stream, (low - mean) / deviation, (high - mean) / deviation, values).fill())
      return call.fail(SLUICE_INVALID_ARGUMENT, "the bounds are too far from the mean");
    for (T &value : values)
      value = value * deviation + mean;
  }
  return true;
}

/// After the key and the counter, it takes vectors of means, deviations, and lower and upper bounds. Gives a
/// row for each, of f32 or f64 as they are.
SLUICE_OP(bounded_normal) {
  return call.getOutput(0).dtype == SLUICE_FLOAT32 ? fillBounded<float>(call) : fillBounded<double>(call);
}
