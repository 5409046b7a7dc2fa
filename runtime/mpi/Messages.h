// What the compiler and the ops for several processes agree on.
#pragma once

#include <cstdint>

namespace sluice::runtime::mpi {

enum class Combination : uint8_t { Sum, Product, Largest, Least };

/// Where a process's share of `count` items starts, and the previous process's ends.
inline int64_t getShareStart(int64_t count, int64_t process, int64_t processCount) {
  return count * process / processCount;
}

} // namespace sluice::runtime::mpi
