#include "runtime/core/SharingTrials.h"

#include <gtest/gtest.h>

using sluice::runtime::SharingTrials;

/// The share of many tasks that get several threads, if each takes these times.
static double simulate(SharingTrials &trials, int64_t timeShared, int64_t timeAlone) {
  constexpr int64_t kTasks = 2000 * SharingTrials::kTasksInRound;
  int64_t shared = 0;
  for (int64_t task = 0; task < kTasks; ++task) {
    int64_t work = 2 + task % 7;
    shared += trials.shares() ? 1 : 0;
    trials.record(work, work * (trials.shares() ? timeShared : timeAlone));
  }
  return static_cast<double>(shared) / kTasks;
}

TEST(SharingTrials, FollowsTheFasterWay) {
  SharingTrials trials;
  EXPECT_GT(simulate(trials, 60, 100), 0.99);
  EXPECT_LT(simulate(trials, 140, 100), 0.15);
  EXPECT_GT(simulate(trials, 60, 100), 0.85);
}

TEST(SharingTrials, SharesIfItHardlyMatters) {
  SharingTrials trials;
  EXPECT_GT(simulate(trials, 103, 100), 0.99);
}
