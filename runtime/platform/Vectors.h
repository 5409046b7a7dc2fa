// Lets the runtime's own loops use the widest vectors of the processor that they find themselves on. The
// runtime never fuses a multiplication with an addition, so every processor gives the same bits.
#pragma once

#include "runtime/platform/CpuFeatures.h"

#include <cstdint>
#include <type_traits>

/// Only what is inlined into the body of `withVectors` is compiled for wider vectors.
#define SLUICE_INLINE __attribute__((always_inline))

namespace sluice::runtime {

template <int64_t count>
using Doubles [[clang::ext_vector_type(count)]] = double;

/// How many doubles a register holds.
template <int64_t count>
using VectorWidth = std::integral_constant<int64_t, count>;

#ifdef __x86_64__
template <typename Body>
[[gnu::target("avx512f,avx512dq,avx512vl")]] void withAvx512(const Body &body) {
  body(VectorWidth<8>());
}

template <typename Body>
[[gnu::target("avx2")]] void withAvx2(const Body &body) {
  body(VectorWidth<4>());
}

#endif

/// `body` is `SLUICE_INLINE`, and takes a `VectorWidth`.
template <typename Body>
void withVectors(const Body &body) {
#ifdef __x86_64__
  if (findCpuLevel() >= kAvx512Level)
    return withAvx512(body);
  if (findCpuLevel() == kAvx2Level)
    return withAvx2(body);
#endif
  body(VectorWidth<2>());
}

} // namespace sluice::runtime
