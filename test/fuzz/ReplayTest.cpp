// A file in cases/ is one that its parser takes, or if its name starts with "bad" one that it refuses.
#include "test/fuzz/Parsers.h"

#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>

namespace fs = std::filesystem;

TEST(Replay, TheSeedsAndFindingsOfTheFuzzers) {
  for (const sluice::fuzz::Parser &parser : sluice::fuzz::getParsers()) {
    fs::path folder = fs::path(SLUICE_FUZZ_CASES) / parser.name;
    ASSERT_FALSE(fs::is_empty(folder));
    for (const fs::path &path : fs::directory_iterator(folder)) {
      std::ifstream file(path, std::ios::binary);
      std::string bytes(std::istreambuf_iterator<char>(file), {});
      EXPECT_NE(parser.parse(bytes), path.filename().string().starts_with("bad")) << path;
      for (size_t size = 0; size < bytes.size(); ++size)
        parser.parse(bytes.substr(0, size));
    }
  }
}
