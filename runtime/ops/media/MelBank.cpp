// The triangular filters, evenly spaced in pitch, that the op Mfcc sums a spectrum with.
#include "runtime/ops/Call.h"

#include <cinttypes>
#include <cmath>

using namespace sluice::runtime;

static double toMel(double hertz) { return 1127 * std::log1p(hertz / 700); }

/// Takes the sample rate, and the lowest and highest frequency as f64. Gives the f64 weight of each bin of
/// a spectrum in each filter, and one bool: whether the spectrum reaches that high.
SLUICE_OP(mel_bank) {
  int64_t bins = call.getOutput(0).shape[0];
  int64_t filters = call.getOutput(0).shape[1];
  if (call.integer(0) <= 0 || bins < 2)
    return call.fail(SLUICE_INVALID_ARGUMENT,
                     "it needs a positive sample rate and two bins or more, but has %" PRId64 " and %" PRId64,
                     call.integer(0), bins);
  double lowest = call.input<double>(1).front();
  double highest = call.input<double>(2).front();
  double binWidth = 0.5 * static_cast<double>(call.integer(0)) / static_cast<double>(bins - 1);
  double firstBin = std::floor(1.5 + lowest / binWidth);
  double lastBin = std::floor(highest / binWidth);
  double spacing = (toMel(highest) - toMel(lowest)) / static_cast<double>(filters + 1);
  auto getPeak = [&](int64_t filter) { return toMel(lowest) + spacing * static_cast<double>(filter + 1); };

  std::span<double> weights = call.output<double>(0);
  std::ranges::fill(weights, 0);
  call.output<bool>(1).front() = lastBin < static_cast<double>(bins);
  // Each bin is shared between the filters whose peaks lie on either side of it.
  for (int64_t bin = 0, above = 0; bin < bins; ++bin) {
    auto position = static_cast<double>(bin);
    if (position < firstBin || position > lastBin)
      continue;
    double pitch = toMel(position * binWidth);
    while (above < filters && getPeak(above) < pitch)
      ++above;
    double share = (getPeak(above) - pitch) / spacing;
    if (above > 0)
      weights[bin * filters + above - 1] = share;
    if (above < filters)
      weights[bin * filters + above] = 1 - share;
  }
  return true;
}
