#include "runtime/program/Profile.h"

#include <gtest/gtest.h>

using sluice::runtime::Profile;

TEST(Profile, RanksSitesByTimeAndLeavesOutTheFirstRun) {
  Profile profile;
  profile.record(0, "loop.0", "relu", 0, 1000, {100, 0});
  profile.record(3, "matmul.1", "dense", 1000, 901'000, {1, 1});
  profile.record(3, "matmul.1", "dense", 901'000, 903'000, {100'000, 8000});
  std::string table = profile.formatTable({1, 100e9, 10e9});
  size_t product =
      table.find(" 80.0%         2       2.00     50.0      50%      4.0  matmul.1          dense\n");
  ASSERT_NE(product, std::string::npos) << table;
  EXPECT_LT(product, table.find(" 20.0%         1       1.00      0.1       0%      0.0  loop.0"));
}

TEST(Profile, TotalsEachKernelWithItsShapesAndWhatItMisses) {
  Profile profile;
  profile.record(0, "loop.0", "relu", 0, 4'000'000, {.shapes = "a -> b"});
  profile.record(1, "conv.1", "first", 0, 3'000'000, {.shapes = "c d -> e", .missed = "one\ntwo\n"});
  profile.record(2, "conv.1", "second", 0, 3'000'000, {.shapes = "c d -> e", .missed = "one\ntwo\n"});
  EXPECT_TRUE(profile.formatTable({1, 100e9, 10e9})
                  .ends_with(" 60.0%         2      6.000  conv.1            c d -> e\n"
                             "        missed: one\n"
                             "        missed: two\n"
                             " 40.0%         1      4.000  loop.0            a -> b\n"));
}

TEST(Profile, EscapesNamesInTheTrace) {
  Profile profile;
  profile.record(0, "loop.0", "a\"b\xff", 5000, 6500, {});
  EXPECT_NE(profile.formatTrace().find(
                R"("ts": 0.000, "dur": 1.500, "name": "loop.0", "args": {"nodes": "a\u0022b\u00ff"}})"),
            std::string::npos);
}
