// Tells when memory that is kept from call to call has become much larger than calls need.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace sluice::runtime {

/// Long enough for a cycle over several entries to find its memory again.
inline constexpr int64_t kCallsBetweenTrims = 64;

class Demand {
public:
  void note(int64_t bytes) { most = std::max(most, bytes); }

  /// Whether `capacity` is worth giving back, by what has been noted since the last time that this was asked.
  bool isFarBelow(int64_t capacity) {
    return capacity > std::max(4 * std::exchange(most, 0), kAlwaysKeptBytes);
  }

private:
  static constexpr int64_t kAlwaysKeptBytes = 8 << 20;

  int64_t most = 0;
};

} // namespace sluice::runtime
