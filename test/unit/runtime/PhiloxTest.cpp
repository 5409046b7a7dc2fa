#include "runtime/base/Philox.h"

#include <gtest/gtest.h>

using sluice::runtime::Philox;

// The known answers that the generator's authors published with Random123.
TEST(Philox, GivesThePublishedBlocks) {
  EXPECT_EQ(Philox(0, 0).nextBlock(), (Philox::Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  unsigned __int128 ones = ~static_cast<unsigned __int128>(0);
  EXPECT_EQ(Philox(UINT64_MAX, ones).nextBlock(),
            (Philox::Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
}

TEST(Philox, SkippingEqualsDrawing) {
  Philox stream(7, UINT64_MAX - 1);
  Philox later = stream.skip(3);
  for (int word = 0; word < 12; ++word)
    stream.nextWord();
  EXPECT_EQ(stream.nextWord(), later.nextWord());
}
