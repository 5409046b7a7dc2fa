#include "runtime/program/Profiling.h"

#include "runtime/core/Instance.h"
#include "runtime/formats/arrays/WholeFiles.h"
#include "runtime/program/Peak.h"

#include <ctime>

using namespace sluice::runtime;

/// An executable makes its calls from one thread. The profile lasts until the process ends.
static Profile &getProfile() {
  static constinit Profile *profile = nullptr;
  if (!profile)
    profile = new Profile;
  return *profile;
}

static constinit Profile::Work pendingWork;

int64_t sluice_rt_profile_start() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void sluice_rt_profile_work(int64_t operations, int64_t bytes, const char *shapes, const char *missed) {
  pendingWork = {static_cast<double>(operations), static_cast<double>(bytes), shapes, missed};
}

void sluice_rt_profile_end(int64_t site, const char *kernel, const char *nodes, int64_t start) {
  getProfile().record(site, kernel, nodes, start, sluice_rt_profile_start(), std::exchange(pendingWork, {}));
}

Outcome sluice::runtime::finishProfile(sluice_instance &instance, const std::string &tracePath) {
  Peak peak = instance.device ? Peak() : measurePeak(instance.threads);
  if (instance.device)
    instance.device->getPeak(peak.operationsPerSecond, peak.bytesPerSecond);
  std::fputs(getProfile().formatTable(peak).c_str(), stderr);
  OutputFile trace(tracePath);
  trace.write(getProfile().formatTrace());
  if (Outcome problem = trace.commit())
    return problem;
  std::fprintf(stderr, "\nThe trace for Perfetto is in %s\n", tracePath.c_str());
  return std::nullopt;
}
