#include "runtime/base/Utf8.h"
#include "runtime/ops/text/Hashes.h"
#include "runtime/ops/text/Numbers.h"

#include <gtest/gtest.h>

using namespace sluice::runtime;
using namespace std::literals;

// The key and the answers are those of the paper that defines it.
TEST(SipHash, GivesThePublishedAnswers) {
  auto hash = [](std::string_view bytes) { return sipHash(bytes, 0x0706050403020100, 0x0f0e0d0c0b0a0908); };
  EXPECT_EQ(hash(""), 0x726fdb47dd0e0e31);
  EXPECT_EQ(hash("\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16"sv), 0xa129ca6149be45e5);
}

TEST(Utf8, EveryCharacterReadsBackButSurrogates) {
  for (int32_t character = 0; character <= 0x10ffff; ++character) {
    char bytes[4];
    std::string_view text = encodeCharacter(character, bytes);
    ASSERT_EQ(measureLoosely(text), text.size());
    bool isSurrogate = character >= 0xd800 && character < 0xe000;
    ASSERT_EQ(takeCharacter(text), isSurrogate ? kMalformed : character);
    ASSERT_EQ(text.empty(), !isSurrogate);
  }
}

// The example in section 3.9 of the Unicode standard.
TEST(Utf8, TakesTheLongestRunThatCouldBeginACharacter) {
  std::vector<int32_t> characters;
  for (std::string_view text = "\x61\xf1\x80\x80\xe1\x80\xc2\x62\x80\x63\x80\xbf\x64"; !text.empty();)
    characters.push_back(takeCharacter(text));
  EXPECT_EQ(characters, (std::vector<int32_t>{'a', -1, -1, -1, 'b', -1, 'c', -1, -1, 'd'}));
}

TEST(ParseNumber, TakesOnlyAWholeNumberThatFits) {
  int32_t integer = 0;
  EXPECT_TRUE(parseNumber(" -2147483648\n", SLUICE_INT32, &integer, 0));
  EXPECT_EQ(integer, INT32_MIN);
  for (std::string_view text : {""sv, " "sv, "+-1"sv, "1 2"sv, "1.0"sv, "2147483648"sv, "1\0"sv})
    EXPECT_FALSE(parseNumber(text, SLUICE_INT32, &integer, 0)) << text;
  EXPECT_FALSE(parseNumber("-1", SLUICE_UINT32, &integer, 0));
}

// By way of a double, this would be a tie and round down.
TEST(ParseNumber, RoundsAFloatOnce) {
  float real = 0;
  EXPECT_TRUE(parseNumber("16777217.0000000001", SLUICE_FLOAT32, &real, 0));
  EXPECT_EQ(real, 16777218.F);
}
