#include "dialects/common/Box.h"

#include <gtest/gtest.h>

using sluice::Box;

TEST(Box, VisitsItsRuns) {
  std::vector<std::array<int64_t, 3>> runs;
  Box{{1, 2}, {2, 3}}.forEachRun({4, 10}, [&](int64_t inWhole, int64_t inBox, int64_t length) {
    runs.push_back({inWhole, inBox, length});
  });
  EXPECT_EQ(runs, (std::vector<std::array<int64_t, 3>>{{12, 0, 3}, {22, 3, 3}}));
}

TEST(Box, MustLieInside) {
  EXPECT_TRUE((Box{{1}, {3}}.isInside(4)));
  EXPECT_FALSE((Box{{2}, {3}}.isInside(4)));
  EXPECT_FALSE((Box{{-1}, {3}}.isInside(4)));
  EXPECT_FALSE((Box{{1}, {INT64_MAX}}.isInside(4)));
  EXPECT_FALSE((Box{{0}, {1}}.isInside({4, 4})));
}
