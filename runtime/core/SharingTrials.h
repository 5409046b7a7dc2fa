// Finds out whether short kernels gain by more threads.
#pragma once

#include <cstdint>

namespace sluice::runtime {

/// That depends on how far apart the cores are, which in a virtual machine changes from minute to minute. So
/// the way that is not in use gets a trial now and then, and ever more rarely while it loses.
class SharingTrials {
public:
  /// The tasks that are measured together. They span several calls of a small model.
  static constexpr int64_t kTasksInRound = 128;

  bool shares() const { return prefersSharing != isOnTrial; }
  /// `work` is in any unit, as long as it is always the same.
  void record(int64_t work, int64_t nanoseconds);

private:
  void finishRound();

  bool prefersSharing = true;
  bool isOnTrial = false;
  /// The first round also starts threads and touches memory, so it must not be the one before a trial.
  int64_t roundsBetweenTrials = 2;
  int64_t roundsLeft = 2;
  /// Of the last round in the preferred way.
  double usualTimeForWork = 0;

  int64_t tasks = 0;
  int64_t roundWork = 0;
  int64_t roundNanoseconds = 0;
};

} // namespace sluice::runtime
