#include "runtime/program/Arguments.h"

#include "runtime/formats/Names.h"
#include <gtest/gtest.h>

using namespace sluice::runtime;

static Result<ProgramArguments> parse(const std::vector<std::string> &words) {
  return parseProgramArguments(words);
}

TEST(Arguments, FlagsBelongToTheCallBeforeThem) {
  Result<ProgramArguments> parsed = parse(
      {"--call", "a", "--input", "x:0=in=1.npy", "--threads=3", "--call=b", "--repeat", "7", "--benchmark"});
  ASSERT_TRUE(parsed);
  EXPECT_EQ(parsed->threads, 3);
  ASSERT_EQ(parsed->calls.size(), 2U);
  EXPECT_EQ(parsed->calls[0].inputs.at(0).name, "x:0");
  EXPECT_EQ(parsed->calls[0].inputs.at(0).value, "in=1.npy");
  EXPECT_FALSE(parsed->calls[0].benchmark);
  EXPECT_EQ(parsed->calls[1].entry, "b");
  EXPECT_EQ(parsed->calls[1].repeat, 7);
  EXPECT_TRUE(parsed->calls[1].benchmark);
}

TEST(Arguments, NoFlagsAreOneCall) { EXPECT_EQ(parse({})->calls.size(), 1U); }

TEST(Arguments, RefusesWrongFlags) {
  EXPECT_FALSE(parse({"--input"}));
  EXPECT_FALSE(parse({"--input", "x"}));
  EXPECT_FALSE(parse({"--repeat", "2x"}));
  EXPECT_FALSE(parse({"--threads", "99999999999"}));
  EXPECT_FALSE(parse({"--input", "x=1", "--call", "late"}));
}

TEST(Arguments, OnlyPortZeroMayBeLeftOut) {
  EXPECT_TRUE(isSameTensor("x", "x:0"));
  EXPECT_TRUE(isSameTensor("x:0", "x"));
  EXPECT_FALSE(isSameTensor("x", "x:1"));
}
