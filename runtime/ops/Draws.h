// How TensorFlow turns the words of a stream into numbers.
#pragma once

#include "runtime/base/Philox.h"
#include "runtime/ops/Call.h"

#include <cmath>
#include <numbers>

namespace sluice::runtime {

/// A random op first takes the key, a u64, and the counter, two u64.
inline Philox getStream(const Call &call) {
  std::span<const uint64_t> counter = call.input<uint64_t>(1);
  return {call.input<uint64_t>(0).front(), static_cast<unsigned __int128>(counter[1]) << 64 | counter[0]};
}

template <typename T>
T drawUniform(Philox &stream);

template <>
inline float drawUniform<float>(Philox &stream) {
  return static_cast<float>(stream.nextWord() & 0x7fffff) * 0x1p-23F;
}

template <>
inline double drawUniform<double>(Philox &stream) {
  uint64_t high = stream.nextWord() & 0xfffff;
  return static_cast<double>(high << 32 | stream.nextWord()) * 0x1p-52;
}

/// The Box-Muller transform.
template <typename T>
std::array<T, 2> drawNormals(Philox &stream) {
  T radius = std::sqrt(-2 * std::log(std::max(drawUniform<T>(stream), static_cast<T>(1e-7))));
  auto angle = static_cast<T>(2 * std::numbers::pi * drawUniform<T>(stream));
  return {radius * std::sin(angle), radius * std::cos(angle)};
}

} // namespace sluice::runtime
