#include "runtime/ops/data/FileStream.h"

#include <fstream>
#include <gtest/gtest.h>

using namespace sluice::runtime;

TEST(FileStreamTest, ReadsAndSkipsAcrossItsWindow) {
  std::string content;
  for (int number = 0; content.size() < 2'000'000; ++number)
    content += std::to_string(number);
  std::string path = testing::TempDir() + "/file_stream";
  std::ofstream(path) << content;

  Allocator allocator;
  FileStream stream(allocator);
  ASSERT_EQ(stream.open(path, nullptr), SLUICE_OK);
  for (int64_t step : {0, 1, 100'000, 200'000, 7, 900'000, 3}) {
    ASSERT_EQ(stream.skip(step), SLUICE_OK);
    ASSERT_EQ(stream.fill(step + 10), SLUICE_OK);
    EXPECT_EQ(stream.getWindow().substr(0, step + 10),
              std::string_view(content).substr(stream.getOffset(), step + 10));
  }
  // A length that a damaged file claims costs no more memory than the file has.
  ASSERT_EQ(stream.fill(UINT64_MAX), SLUICE_OK);
  EXPECT_EQ(stream.getOffset() + stream.getWindow().size(), content.size());
  EXPECT_EQ(stream.open(path + ".missing", nullptr), SLUICE_NOT_FOUND);
  std::remove(path.c_str());
}
