#include "compiler/prim/distribute/DeviceName.h"

#include <gtest/gtest.h>

using sluice::DeviceName;

static std::string translate(llvm::StringRef text) {
  std::optional<DeviceName> device = DeviceName::fromTensorFlow(text);
  return device ? device->str() : "none";
}

TEST(DeviceName, TakesTheTaskOrElseTheIndexAsTheRank) {
  EXPECT_EQ(translate("/cpu:1"), "cpu:1");
  EXPECT_EQ(translate("/device:GPU:2"), "gpu:2");
  EXPECT_EQ(translate("/job:worker/replica:0/task:3/device:GPU:0"), "gpu:3");
  EXPECT_EQ(translate("/job:ps/task:1"), "cpu:1");
}

TEST(DeviceName, LeavesOpenWhatTheFileLeavesOpen) {
  for (const char *text : {"", "/job:worker", "/device:GPU:*", "/device:TPU:0", "/cpu:-1"})
    EXPECT_EQ(translate(text), "none") << text;
}

TEST(DeviceName, CountsEachRankOnce) {
  EXPECT_EQ(sluice::countProcesses(llvm::cantFail(sluice::parseDevices({"gpu:1", "cpu:0", "gpu:0"}))), 2);
}
