// What the compiler and the ops for several ranks agree on.
#pragma once

#include <cstdint>

namespace sluice::runtime::mpi {

enum class Combination : uint8_t { Sum, Product, Largest, Least };

/// Where a rank's share of `count` items starts, and the previous rank's ends.
inline int64_t getShareStart(int64_t count, int64_t rank, int64_t rankCount) {
  return count * rank / rankCount;
}

} // namespace sluice::runtime::mpi
