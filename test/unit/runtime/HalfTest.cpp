#include "runtime/base/Half.h"

#include <cmath>
#include <gtest/gtest.h>

using namespace sluice::runtime;

TEST(Half, KnownValues) {
  EXPECT_EQ(halfToFloat(0x3c00), 1.0F);
  EXPECT_EQ(halfToFloat(0x7bff), 65504.0F);
  EXPECT_EQ(halfToFloat(0x8001), -0x1p-24F);
  EXPECT_EQ(floatToHalf(65520.0F), 0x7c00);
  EXPECT_TRUE(std::isnan(halfToFloat(floatToHalf(NAN))));
}

TEST(Half, EveryValueRoundTripsAndTiesGoToEven) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    float value = halfToFloat(bits);
    float tie = (value + halfToFloat(bits + 1)) / 2;
    ASSERT_EQ(floatToHalf(value), bits);
    ASSERT_EQ(floatToHalf(tie), bits + (bits & 1));
    ASSERT_EQ(floatToHalf(-std::nextafter(tie, INFINITY)), 0x8000 + bits + 1);
  }
}

TEST(BFloat16, TiesGoToEvenAndNanStays) {
  EXPECT_EQ(bfloat16ToFloat(floatToBFloat16(257.0F)), 256.0F);
  EXPECT_EQ(bfloat16ToFloat(floatToBFloat16(259.0F)), 260.0F);
  EXPECT_TRUE(std::isnan(bfloat16ToFloat(floatToBFloat16(std::bit_cast<float>(0x7f800001)))));
}
