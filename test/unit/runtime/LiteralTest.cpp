#include "runtime/formats/arrays/Literal.h"

#include <gtest/gtest.h>

using namespace sluice::runtime;

static std::string reformat(const std::string &text, int32_t dtype) {
  Result<Array> array = parseLiteral(text, dtype);
  return array ? formatLiteral(array->asTensor()) : array.getProblem().message;
}

TEST(Literal, RoundTrips) {
  EXPECT_EQ(reformat(" [ [1, 0.1 ], [-inf,3e10,] ]", SLUICE_FLOAT32), "[[1, 0.1],\n [-inf, 3e+10]]");
  EXPECT_EQ(reformat("0.1234567890123", SLUICE_FLOAT64), "0.1234567890123");
  EXPECT_EQ(reformat("[18446744073709551615]", SLUICE_UINT64), "[18446744073709551615]");
  EXPECT_EQ(reformat("[True,0]", SLUICE_BOOL), "[true, false]");
  EXPECT_EQ(reformat("[[],[]]", SLUICE_INT8), "[]");
}

TEST(Literal, SaysWhatIsWrong) {
  EXPECT_EQ(reformat("[128]", SLUICE_INT8), "'128' is not a value of type int8");
  EXPECT_EQ(reformat("1.5", SLUICE_INT32), "'1.5' is not a value of type int32");
  EXPECT_EQ(reformat("[[1],[2,3]]", SLUICE_INT32), "its lists are not all equally long");
  EXPECT_EQ(reformat("[1,[2]]", SLUICE_INT32), "its lists are not all nested equally deep");
  EXPECT_EQ(reformat("[1,2", SLUICE_INT32), "a ']' is missing");
  EXPECT_EQ(reformat("[1]]", SLUICE_INT32), "']' follows its end");
  EXPECT_EQ(reformat(std::string(1000, '['), SLUICE_INT32), "its lists are nested too deeply");
}

TEST(Literal, TakesTheEscapesOfJson) {
  Result<Array> array = parseLiteral(R"("\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00\xff")", SLUICE_STRING);
  ASSERT_TRUE(array);
  EXPECT_EQ(array->strings.at(0), "\"\\/\b\f\n\r\t\xc3\xa9\xf0\x9f\x98\x80\xff");
  for (const char *wrong : {R"("\q")", R"("\u00e")", R"("\ud83d")", R"("\ud83d\u0041")", R"("\xf")", R"("\)"})
    EXPECT_FALSE(parseLiteral(wrong, SLUICE_STRING)) << wrong;
}

TEST(Literal, LeavesOutTheMiddleOfALargeTensor) {
  Array zeros = {SLUICE_UINT8, {2000}, std::vector<char>(2000)};
  zeros.bytes.back() = 9;
  EXPECT_EQ(formatLiteral(zeros.asTensor()), "[0, 0, 0, ..., 0, 0, 9]");
}

TEST(Literal, IsToldFromAFileName) {
  EXPECT_TRUE(isLiteral("-1e3"));
  EXPECT_TRUE(isLiteral("[1]"));
  EXPECT_FALSE(isLiteral("1.npy"));
  EXPECT_FALSE(isLiteral("[old] input.npy"));
}
