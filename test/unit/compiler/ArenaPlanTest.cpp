#include "compiler/schedule/ArenaPlan.h"

#include <gtest/gtest.h>
#include <random>

using sluice::ArenaPlan;

TEST(ArenaPlan, JoinsFreedNeighboursAndGrowsIntoTheLastGap) {
  ArenaPlan plan;
  for (size_t buffer = 0; buffer < 4; ++buffer)
    plan.allocate(buffer, 10);
  plan.release(10, 10);
  plan.release(0, 10);
  ArenaPlan::Placement joined = plan.allocate(4, 20);
  EXPECT_EQ(joined.offset, 0);
  EXPECT_EQ(joined.previous, (llvm::SmallVector<size_t>{0, 1}));
  plan.release(30, 10);
  EXPECT_EQ(plan.allocate(5, 15).offset, 30);
  EXPECT_EQ(plan.getSize(), 45);
}

TEST(ArenaPlan, NeverOverlapsAndKnowsWhoCameBefore) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  ArenaPlan plan;
  std::map<int64_t, size_t> lastOwners;
  std::set<int64_t> taken;
  std::vector<std::pair<int64_t, int64_t>> live;
  for (size_t buffer = 0; buffer < 2000; ++buffer) {
    auto bytes = static_cast<int64_t>(random() % 30);
    auto [offset, previous] = plan.allocate(buffer, bytes);
    ASSERT_LE(offset + bytes, plan.getSize());
    std::set<size_t> owners;
    for (int64_t byte = offset; byte < offset + bytes; ++byte) {
      ASSERT_TRUE(taken.insert(byte).second);
      if (lastOwners.contains(byte))
        owners.insert(lastOwners[byte]);
      lastOwners[byte] = buffer;
    }
    ASSERT_EQ(std::set(previous.begin(), previous.end()), owners);
    live.emplace_back(offset, bytes);
    while (random() % 12 < live.size()) {
      std::swap(live[random() % live.size()], live.back());
      auto [start, length] = live.back();
      live.pop_back();
      plan.release(start, length);
      taken.erase(taken.lower_bound(start), taken.lower_bound(start + length));
    }
  }
}
