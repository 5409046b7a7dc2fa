// The hash functions that decide TensorFlow's buckets, beside FarmHash.
#pragma once

#include <cstdint>
#include <string_view>

namespace sluice::runtime {

/// MurmurHash64A.
uint64_t murmurHash(std::string_view bytes, uint64_t seed);

/// SipHash-2-4.
uint64_t sipHash(std::string_view bytes, uint64_t key0, uint64_t key1);

} // namespace sluice::runtime
