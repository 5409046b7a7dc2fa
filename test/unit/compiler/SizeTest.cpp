#include "compiler/prim/builder/Size.h"

#include <gtest/gtest.h>

using namespace sluice;

namespace {
class SizeTest : public testing::Test {
protected:
  SizeTest() {
    context.loadDialect<mlir::arith::ArithDialect>();
    builder.setInsertionPointToEnd(&block);
    SizeAlgebra::assumeNonNegative(batch);
    SizeAlgebra::assumeNonNegative(length);
  }

  Size makeUnknown() {
    return algebra.wrap(block.addArgument(builder.getI64Type(), builder.getUnknownLoc()));
  }

  mlir::MLIRContext context;
  mlir::Block block;
  mlir::OpBuilder builder{&context};
  SizeAlgebra algebra{builder};
  Size batch = makeUnknown();
  Size length = makeUnknown();
  Size anyNumber = makeUnknown();
};
} // namespace

TEST_F(SizeTest, EqualPolynomialsAreOneValue) {
  EXPECT_EQ(floorDiv(batch * length * 768, 768), length * batch);
  EXPECT_EQ((batch + 1) * (batch - 1) + 1, batch * batch);
  EXPECT_EQ(floorDiv((batch + 2) * length * 6, (batch + 2) * 3), 2 * length);
  EXPECT_EQ(length - length, Size(0));
  EXPECT_NE(floorDiv(batch, 2) * 2, batch);
}

TEST_F(SizeTest, DivisionTakesOutWholeParts) {
  EXPECT_EQ(floorDiv(length + 3, 2), floorDiv(length + 1, 2) + 1);
  EXPECT_EQ(floorMod(4 * anyNumber - 1, 4), Size(3));
  EXPECT_EQ(floorDiv(-7, 2), Size(-4));
}

TEST_F(SizeTest, ComparesOnlyWhatIsCertain) {
  EXPECT_EQ((batch + 1 > 0).getKnown(), true);
  EXPECT_EQ(isEqual(length, -1).getKnown(), false);
  EXPECT_EQ(maximum(batch + length, batch), batch + length);
  EXPECT_EQ((batch > 0).getKnown(), std::nullopt);
  EXPECT_EQ((anyNumber >= 0).getKnown(), std::nullopt);
  EXPECT_EQ((batch <= length).getKnown(), std::nullopt);
}

TEST_F(SizeTest, BroadcastingAgainChangesNothing) {
  Size both = SizeAlgebra::broadcast(batch, length);
  EXPECT_NE(both, batch);
  EXPECT_EQ(SizeAlgebra::broadcast(batch, both), both);
  EXPECT_EQ(SizeAlgebra::broadcast(both, length), both);
  EXPECT_EQ(SizeAlgebra::broadcast(batch, 5), Size(5));
}

TEST_F(SizeTest, OnlyWhatMayOverflowIsWrapped) {
  SizeAlgebra::assumeAxis(length);
  EXPECT_EQ(SizeAlgebra::wrapToInt32(length - 1), length - 1);
  EXPECT_EQ(SizeAlgebra::wrapToInt32(floorDiv(length, 2) + 1), floorDiv(length, 2) + 1);
  Size wrapped = SizeAlgebra::wrapToInt32(length * 3);
  EXPECT_NE(wrapped, length * 3);
  EXPECT_FALSE(wrapped.isNonNegative());
  EXPECT_EQ(SizeAlgebra::wrapToInt32(wrapped), wrapped);
  EXPECT_TRUE(SizeAlgebra::fits(length * 3, 32, 1000));
  EXPECT_FALSE(SizeAlgebra::fits(anyNumber, 32, 1000));
}
