// Which filters may use Winograd's convolution. The compiler asks for constant ones, and a program for
// others.
//
// The transforms mix all inputs of a patch and all taps of a filter, so each output gets the rounding errors
// of terms that are not its own. That is harmless where its own terms are not much smaller than those. The
// kernel tests this for each patch of the input, and relies on the filter to give every input a say in every
// output.
#pragma once

#include <cstdint>
#include <span>

namespace sluice::runtime {

/// Takes a filter of [taps, channels, columns], and gives each input channel the typical magnitude of its
/// weights, with a mean of 1. If the filter needs direct sums, the scales are NaN and the result is false.
bool findChannelScales(std::span<const float> filter, int64_t taps, std::span<float> scales);

} // namespace sluice::runtime
