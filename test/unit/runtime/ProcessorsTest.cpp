#include "runtime/platform/Processors.h"

#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <unistd.h>

namespace {
class Quota : public testing::Test {
protected:
  void TearDown() override { std::filesystem::remove_all(folder); }

  void write(const std::string &name, const std::string &text) {
    std::filesystem::create_directories((folder / name).parent_path());
    std::ofstream(folder / name) << text;
  }

  int32_t read() { return sluice::runtime::readProcessorQuota((folder / "self").c_str(), folder.c_str()); }

private:
  std::filesystem::path folder = testing::TempDir() + "quota" + std::to_string(getpid());
};
} // namespace

TEST_F(Quota, IsTheLeastOfAGroupAndThoseAboveIt) {
  write("self", "0::/pods/one/main\n");
  write("pods/one/main/cpu.max", "max 100000\n");
  EXPECT_EQ(read(), 0);
  write("pods/cpu.max", "800000 100000\n");
  EXPECT_EQ(read(), 8);
  write("pods/one/cpu.max", "250000 100000\n");
  EXPECT_EQ(read(), 3);
}

TEST_F(Quota, IsFoundInTheOlderHierarchyOfAContainer) {
  write("self", "5:cpuset:/docker/abc\n4:cpu,cpuacct:/docker/abc\n");
  write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(read(), 0);
  write("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(read(), 1);
}

TEST_F(Quota, IsNoneWithMissingOrDamagedFiles) {
  EXPECT_EQ(read(), 0);
  write("self", "nonsense\n0::/\n");
  write("cpu.max", "100000 0");
  EXPECT_EQ(read(), 0);
}
