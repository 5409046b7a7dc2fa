#include "compiler/backend/link/CNames.h"

#include <gtest/gtest.h>

using namespace sluice;

TEST(CNames, DerivesAModelsNameFromItsFile) {
  EXPECT_EQ(deriveModelName("out.d/libdigits.so.1"), "digits");
  EXPECT_EQ(deriveModelName("my net (2).a"), "my_net_2");
  EXPECT_EQ(deriveModelName("3d.o"), "model_3d");
  EXPECT_EQ(deriveModelName("libint.so"), "model_int");
  EXPECT_EQ(deriveModelName("lib.so"), "model");
}

TEST(CNames, MakesIdentifiersDistinct) {
  EXPECT_EQ(makeIdentifiers("in", {"a/b:0", "a_b", "a_b_2", "x:1", "api"}, {"api"}),
            (std::vector<std::string>{"in_a_b", "in_a_b_2", "in_a_b_2_2", "in_x_1", "in_api_2"}));
}
