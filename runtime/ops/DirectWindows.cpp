// The way round Winograd's convolution where it meets a NaN or an Inf. Its transforms would spread one over a
// whole patch, and turn Inf into NaN.
#include "sluice_rt.h"

#include <algorithm>
#include <array>
#include <cmath>

using Lanes = std::array<float, SLUICE_PANEL_WIDTH>;

static Lanes recoverWeights(const sluice_winograd &conv, int64_t tapRow, int64_t tapColumn, int64_t channel) {
  Lanes weights = {};
  for (int64_t row = 0; row < conv.points; ++row) {
    for (int64_t column = 0; column < conv.points; ++column) {
      float factor =
          conv.recovery[tapRow * conv.points + row] * conv.recovery[tapColumn * conv.points + column];
      const float *transformed =
          conv.panel + ((row * conv.points + column) * conv.depth + channel) * SLUICE_PANEL_WIDTH;
      for (size_t lane = 0; factor != 0 && lane < weights.size(); ++lane)
        weights[lane] += factor * transformed[lane];
    }
  }
  return weights;
}

/// Calls `visit` with the tap, the channel and the value of each input under a window.
static void forEachInput(const sluice_winograd &conv, int64_t top, int64_t left, auto visit) {
  for (int64_t y = std::max<int64_t>(top, 0); y < std::min(top + conv.taps, conv.height); ++y)
    for (int64_t x = std::max<int64_t>(left, 0); x < std::min(left + conv.taps, conv.width); ++x)
      for (int64_t channel = 0; channel < conv.depth; ++channel)
        visit(y - top, x - left, channel, conv.image[(y * conv.width + x) * conv.depth + channel]);
}

static Lanes convolveWindow(const sluice_winograd &conv, int64_t top, int64_t left) {
  bool hasNan = false;
  forEachInput(conv, top, left, [&](int64_t, int64_t, int64_t, float input) { hasNan |= std::isnan(input); });
  Lanes sums = {};
  // This spares the slow part once all of an image has become NaN.
  if (hasNan) {
    sums.fill(NAN);
    return sums;
  }
  forEachInput(conv, top, left, [&](int64_t tapRow, int64_t tapColumn, int64_t channel, float input) {
    Lanes weights = recoverWeights(conv, tapRow, tapColumn, channel);
    for (size_t lane = 0; lane < sums.size(); ++lane)
      sums[lane] += input * weights[lane];
  });
  return sums;
}

void sluice_rt_convolve_directly(const sluice_winograd *conv, int64_t top, int64_t left, float *results) {
  for (int64_t pixel = 0; pixel <= conv->points - conv->taps; ++pixel)
    results = std::ranges::copy(convolveWindow(*conv, top, left + pixel), results).out;
}
