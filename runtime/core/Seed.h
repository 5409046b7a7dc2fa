// The seed of an instance, which the random ops that have none of their own draw from.
#pragma once

#include "sluice.h"

#include <string_view>

namespace sluice::runtime {

/// A program that has such ops copies the seed to a variable of this name, so a checkpoint holds it.
inline constexpr std::string_view kSeedKey = "_sluice/seed";

struct Seed {
  /// `given` is the option. Without one, the system supplies a value that a user could give as well.
  sluice_status choose(int64_t given);

  int64_t value = 0;
  /// The user has chosen it, so a checkpoint does not replace it.
  bool isGiven = false;
};

} // namespace sluice::runtime
