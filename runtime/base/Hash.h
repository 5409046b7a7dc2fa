#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace sluice::runtime {

/// MurmurHash64A with TensorFlow's seed, which decides the buckets of strings there.
inline uint64_t hashBytes(std::string_view bytes) {
  constexpr uint64_t kSeed = 0xdecafcaffe;
  constexpr uint64_t kFactor = 0xc6a4a7935bd1e995;
  auto fold = [](uint64_t word) { return word ^ word >> 47; };
  auto takeWord = [&] {
    uint64_t word = 0;
    size_t length = std::min(bytes.size(), sizeof word);
    std::copy_n(bytes.data(), length, reinterpret_cast<char *>(&word));
    bytes.remove_prefix(length);
    return word;
  };
  uint64_t hash = kSeed ^ bytes.size() * kFactor;
  while (bytes.size() >= 8)
    hash = (hash ^ fold(takeWord() * kFactor) * kFactor) * kFactor;
  if (!bytes.empty())
    hash = (hash ^ takeWord()) * kFactor;
  return fold(fold(hash) * kFactor);
}

} // namespace sluice::runtime
