#include "runtime/core/SharingTrials.h"

#include <algorithm>

namespace sluice::runtime {

static constexpr int64_t kFewestRoundsBetweenTrials = 4;
static constexpr int64_t kMostRoundsBetweenTrials = 256;
static constexpr int64_t kBackOff = 4;
/// Two rounds do not have quite the same tasks, so one thread has to be clearly faster.
static constexpr double kAloneMargin = 1.1;

void SharingTrials::record(int64_t work, int64_t nanoseconds) {
  roundWork += work;
  roundNanoseconds += nanoseconds;
  if (++tasks < kTasksInRound)
    return;
  finishRound();
  tasks = roundWork = roundNanoseconds = 0;
}

void SharingTrials::finishRound() {
  double timeForWork =
      static_cast<double>(roundNanoseconds) / static_cast<double>(roundWork) * (shares() ? 1 : kAloneMargin);
  if (!isOnTrial) {
    usualTimeForWork = timeForWork;
    isOnTrial = --roundsLeft == 0;
    return;
  }
  bool hasWon = timeForWork < usualTimeForWork;
  prefersSharing = prefersSharing != hasWon;
  // A wrong win, as after an interruption, is soon undone.
  roundsBetweenTrials = hasWon ? kFewestRoundsBetweenTrials
                               : std::min(kBackOff * roundsBetweenTrials, kMostRoundsBetweenTrials);
  roundsLeft = roundsBetweenTrials;
  isOnTrial = false;
}

} // namespace sluice::runtime
