// Shares the work of an op among threads. A unit's result must not depend on the others.
#pragma once

#include "runtime/core/ThreadPool.h"
#include "runtime/ops/Call.h"

#include <algorithm>

namespace sluice::runtime {

struct Units {
  int64_t getGrain() const { return SLUICE_CYCLES_WORTH_A_THREAD / std::max<int64_t>(cyclesEach, 1) + 1; }

  int64_t count;
  /// A rough count, which decides how many units are worth another thread.
  int64_t cyclesEach;
};

template <typename Body>
void runUnits(const void *body, int64_t begin, int64_t end, void *scratch) {
  for (int64_t unit = begin; unit < end; ++unit)
    (*static_cast<const Body *>(body))(unit, scratch);
}

/// Calls `body(unit)`. If that shares out units itself, they get the threads that these leave unused.
void forEachUnit(ThreadPool &threads, Units units, const auto &body) {
  auto withoutScratch = [&](int64_t unit, void *) { body(unit); };
  threads.run({runUnits<decltype(withoutScratch)>, &withoutScratch, units.count, units.getGrain()});
}

/// Calls `body(unit, scratch)`, with memory that belongs to the running thread. False if there was none.
template <typename Body>
[[nodiscard]] bool forEachUnit(Call &call, Units units, int64_t scratchBytes, const Body &body) {
  return call.context.launch(runUnits<Body>, &body, units.count, units.getGrain(), scratchBytes);
}

} // namespace sluice::runtime
