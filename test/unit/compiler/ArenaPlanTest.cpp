#include "compiler/schedule/memory/ArenaPlan.h"

#include <gtest/gtest.h>
#include <map>
#include <random>
#include <set>

using sluice::ArenaLayout;
using sluice::ArenaPlan;

TEST(ArenaPlan, JoinsFreedNeighbours) {
  ArenaPlan plan;
  for (int buffer = 0; buffer < 4; ++buffer)
    plan.allocate(10);
  plan.release(1);
  plan.release(0);
  size_t joined = plan.allocate(20);
  ArenaLayout layout = plan.layOut();
  EXPECT_EQ(layout.placements[joined].offset, 0);
  EXPECT_EQ(layout.placements[joined].previous, (llvm::SmallVector<size_t>{0, 1}));
  EXPECT_EQ(layout.bytes, 40);
}

TEST(ArenaPlan, LeavesRoomForALargeBufferThatComesLater) {
  ArenaPlan plan;
  size_t first = plan.allocate(50);
  plan.allocate(10);
  plan.release(first);
  plan.allocate(100);
  ArenaLayout layout = plan.layOut();
  EXPECT_EQ(plan.getLiveBytes(), 110);
  EXPECT_EQ(layout.bytes, 110);
}

TEST(ArenaPlan, LetsTheLargeBuffersShareASlot) {
  ArenaPlan plan;
  size_t small = plan.allocate(1);
  size_t large = plan.allocate(3);
  plan.release(small);
  size_t kept = plan.allocate(1);
  plan.release(large);
  size_t later = plan.allocate(1);
  size_t largest = plan.allocate(4);
  EXPECT_EQ(plan.shareSlots(),
            (std::vector<llvm::SmallVector<size_t>>{{large, largest}, {small, kept}, {later}}));
}

TEST(ArenaPlan, TakesManyBuffersThatAreAllAlive) {
  ArenaPlan plan;
  size_t first = plan.allocate(1);
  for (int buffer = 0; buffer < 200'000; ++buffer)
    plan.allocate(2);
  plan.release(first);
  plan.allocate(2);
  EXPECT_LE(plan.layOut().bytes, 400'003);
  EXPECT_EQ(plan.shareSlots().size(), 200'001U);
}

TEST(ArenaPlan, NeverOverlapsAndKnowsWhoCameBefore) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  ArenaPlan plan;
  std::vector<int64_t> sizes;
  std::vector<std::vector<size_t>> releasedAfter;
  std::vector<size_t> live;
  while (sizes.size() < 2000) {
    sizes.push_back(static_cast<int64_t>(random() % 30));
    live.push_back(plan.allocate(sizes.back()));
    releasedAfter.emplace_back();
    while (random() % 12 < live.size()) {
      std::swap(live[random() % live.size()], live.back());
      plan.release(live.back());
      releasedAfter.back().push_back(live.back());
      live.pop_back();
    }
  }

  ArenaLayout layout = plan.layOut();
  std::map<int64_t, size_t> lastOwners;
  std::set<int64_t> taken;
  int64_t mostTaken = 0;
  for (size_t buffer = 0; buffer < sizes.size(); ++buffer) {
    auto [offset, previous] = layout.placements[buffer];
    ASSERT_LE(offset + sizes[buffer], layout.bytes);
    std::set<size_t> owners;
    for (int64_t byte = offset; byte < offset + sizes[buffer]; ++byte) {
      ASSERT_TRUE(taken.insert(byte).second);
      if (lastOwners.contains(byte))
        owners.insert(lastOwners[byte]);
      lastOwners[byte] = buffer;
    }
    ASSERT_EQ(std::set(previous.begin(), previous.end()), owners);
    mostTaken = std::max(mostTaken, std::ssize(taken));
    for (size_t released : releasedAfter[buffer]) {
      int64_t start = layout.placements[released].offset;
      taken.erase(taken.lower_bound(start), taken.lower_bound(start + sizes[released]));
    }
  }
  EXPECT_EQ(plan.getLiveBytes(), mostTaken);
}
