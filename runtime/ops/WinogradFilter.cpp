#include "runtime/ops/WinogradFilter.h"

#include "runtime/ops/Call.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace sluice::runtime {

/// With these two and the kernel's own limit, no transform overflows, also in a channel without weights.
static constexpr float kLargestMeanWeight = 0x1p10F;
static constexpr float kLeastScale = 0x1p-40F;
/// A weight below this share of what its channel and its column lead one to expect is weak.
static constexpr float kWeakShare = 1.0F / 256;
/// Adding this rounds a weight to a multiple of 1/256.
static constexpr float kCoarseRounder = 0x1p15F;

namespace {
/// Some neighbouring columns of a filter.
class Columns {
public:
  static constexpr int64_t kMost = 64;

  Columns(std::span<const float> filter, int64_t taps, int64_t channels, int64_t first)
      : taps(taps), channels(channels), stride(std::ssize(filter) / (taps * channels)),
        count(std::min(stride - first, kMost)), weights(filter.data() + first) {
    for (int64_t tap = 0; tap < taps; ++tap)
      for (int64_t channel = 0; channel < channels; ++channel)
        addMagnitudes(tap, channel, means);
    for (float &mean : means)
      mean /= static_cast<float>(taps * channels);
  }

  /// Each column counts alike, whatever its own scale.
  void addToScales(std::span<float> scales) const {
    for (int64_t channel = 0; channel < channels; ++channel) {
      Each<float> sums = {};
      for (int64_t tap = 0; tap < taps; ++tap)
        addMagnitudes(tap, channel, sums);
      for (int64_t column = 0; column < count; ++column)
        sums[column] = means[column] > 0 ? sums[column] / means[column] : 0;
      scales[channel] += std::accumulate(sums.begin(), sums.end(), 0.0F);
    }
  }

  /// A column must be finite, and not of whole numbers or of simple fractions, whose sums users expect to be
  /// exact. It must not pass over inputs either, as masked and pruned filters do.
  bool suitTransforms(std::span<const float> scales) const {
    Each<int32_t> zeros = {};
    Each<int32_t> fine = {};
    for (int64_t tap = 0; tap < taps; ++tap) {
      Each<int32_t> weak = {};
      for (int64_t channel = 0; channel < channels; ++channel) {
        const float *row = getRow(tap, channel);
        for (int64_t column = 0; column < count; ++column) {
          float magnitude = std::fabs(row[column]);
          int32_t isWeak = magnitude < kWeakShare * scales[channel] * means[column] ? 1 : 0;
          weak[column] += isWeak;
          zeros[column] += magnitude == 0 ? isWeak : 0;
          fine[column] += magnitude + kCoarseRounder - kCoarseRounder != magnitude ? 1 : 0;
        }
      }
      if (std::ranges::max(weak) > channels / 4)
        return false;
    }
    for (int64_t column = 0; column < count; ++column) {
      bool suits = means[column] <= kLargestMeanWeight && fine[column] > 0;
      if (!suits && means[column] != 0)
        return false;
    }
    // The kernel makes sure that a window has at least two inputs that count.
    return std::ranges::max(zeros) <= 1;
  }

private:
  template <typename T>
  using Each = std::array<T, kMost>;

  const float *getRow(int64_t tap, int64_t channel) const {
    return weights + (tap * channels + channel) * stride;
  }

  void addMagnitudes(int64_t tap, int64_t channel, Each<float> &sums) const {
    const float *row = getRow(tap, channel);
    for (int64_t column = 0; column < count; ++column)
      sums[column] += std::fabs(row[column]);
  }

  int64_t taps;
  int64_t channels;
  int64_t stride;
  int64_t count;
  const float *weights;
  Each<float> means = {};
};
} // namespace

bool findChannelScales(std::span<const float> filter, int64_t taps, std::span<float> scales) {
  int64_t channels = std::ssize(scales);
  int64_t columns = std::ssize(filter) / (taps * channels);
  std::ranges::fill(scales, 0);
  for (int64_t first = 0; first < columns; first += Columns::kMost)
    Columns(filter, taps, channels, first).addToScales(scales);
  float mean = std::accumulate(scales.begin(), scales.end(), 0.0F) / static_cast<float>(channels);
  for (float &scale : scales)
    scale /= mean;

  bool suits = mean > 0;
  for (int64_t first = 0; suits && first < columns; first += Columns::kMost)
    suits = Columns(filter, taps, channels, first).suitTransforms(scales);
  for (float &scale : scales)
    scale = suits ? std::max(scale, kLeastScale) : NAN;
  return suits;
}

} // namespace sluice::runtime

/// Takes an f32 filter [height, width, channels, columns]. Gives the scales [channels].
SLUICE_OP(winograd_scales) {
  const int64_t *shape = call.getInput(0).shape;
  sluice::runtime::findChannelScales(call.input<float>(0), shape[0] * shape[1], call.output<float>(0));
  return true;
}
