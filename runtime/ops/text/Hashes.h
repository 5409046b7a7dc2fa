// The hash functions that decide TensorFlow's buckets, beside FarmHash and runtime/base/Hash.h.
#pragma once

#include <cstdint>
#include <string_view>

namespace sluice::runtime {

/// SipHash-2-4.
uint64_t sipHash(std::string_view bytes, uint64_t key0, uint64_t key1);

} // namespace sluice::runtime
