#include "runtime/platform/CpuFeatures.h"

#include "runtime/platform/Architecture.h"
#include "sluice_rt.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

namespace sluice::runtime {

bool isListed(const char *list, const char *name) {
  size_t length = std::strlen(name);
  for (const char *at = std::strstr(list, name); at; at = std::strstr(at + 1, name))
    if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
      return true;
  return false;
}

sluice_status checkCpuFeatures(const char *features) {
  Message missing = findMissingFeatures(features);
  if (!*missing.text())
    return SLUICE_OK;
  Message message;
  message.append("this processor lacks %s; compile the model with an older --cpu", missing.text());
  return fail(SLUICE_FAILED_PRECONDITION, message);
}

static int chooseLevel() {
  const char *limit = std::getenv("SLUICE_CPU");
  std::span<const LevelStep> steps = getLevelSteps();
  auto last = std::ranges::find_if(steps, [&](const LevelStep &step) {
    return (limit && std::strcmp(limit, step.from) == 0) || *findMissingFeatures(step.features).text();
  });
  return static_cast<int>(last - steps.begin());
}

int findCpuLevel() {
  // Threads that race here store the same value.
  static constinit std::atomic<int> chosen = -1;
  int level = chosen.load(std::memory_order_relaxed);
  if (level < 0)
    chosen.store(level = chooseLevel(), std::memory_order_relaxed);
  return level;
}

} // namespace sluice::runtime

int64_t sluice_rt_cpu_level() { return sluice::runtime::findCpuLevel(); }
