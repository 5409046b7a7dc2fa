#include "runtime/platform/Architecture.h"

#include <sys/auxv.h>

namespace sluice::runtime {

namespace {
struct Feature {
  const char *name;
  unsigned long word;
  unsigned long bit;
};
} // namespace

/// Generated code uses no others beyond those of Armv8.0.
static constexpr Feature kFeatures[] = {
    {"dotprod", AT_HWCAP, HWCAP_ASIMDDP}, {"bf16", AT_HWCAP2, HWCAP2_BF16}, {"i8mm", AT_HWCAP2, HWCAP2_I8MM}};

Message findMissingFeatures(const char *features) {
  Message missing;
  for (const Feature &feature : kFeatures)
    if ((getauxval(feature.word) & feature.bit) == 0 && isListed(features, feature.name))
      missing.append("%s%s", *missing.text() ? ", " : "", feature.name);
  return missing;
}

std::span<const LevelStep> getLevelSteps() {
  static constexpr LevelStep kSteps[] = {{"armv8-a", "dotprod"}, {"armv8.4-a", "bf16,i8mm"}};
  return kSteps;
}

} // namespace sluice::runtime
