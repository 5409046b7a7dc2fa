// What differs between x86-64 and aarch64. The folder of each defines it.
#pragma once

#include "runtime/base/Error.h"

#include <span>

namespace sluice::runtime {

/// The names of those of `features` that this processor lacks.
Message findMissingFeatures(const char *features);

/// What it takes to go beyond a level of a portable program.
struct LevelStep {
  const char *from;
  const char *features;
};
std::span<const LevelStep> getLevelSteps();

/// Whether `list`, which has commas, holds `name`.
bool isListed(const char *list, const char *name);

} // namespace sluice::runtime
