#include "runtime/program/JoinedOutput.h"

#include "runtime/formats/arrays/Literal.h"

#include <gtest/gtest.h>

using namespace sluice::runtime;

namespace {
struct Batch {
  std::string output;
  std::vector<int64_t> rows;
};
} // namespace

/// There are three rows, and each batch is filled up to `size` if that is not 0.
static std::string join(JoiningRule rule, int32_t dtype, const std::vector<Batch> &batches,
                        int64_t size = 0) {
  JoinedOutput joined(rule, 3);
  for (const Batch &batch : batches) {
    Result<Array> output = parseLiteral(batch.output, dtype);
    if (Outcome problem =
            joined.add(output->asTensor(), batch.rows, size > 0 ? size : std::ssize(batch.rows)))
      return problem->message;
  }
  return joined.isMeaningful() ? formatLiteral(joined.get()) : "incomplete";
}

TEST(JoinedOutput, PutsRowsInTheirPlacesInEachRun) {
  EXPECT_EQ(join({Joining::Rows, 0, 2}, SLUICE_INT8, {{"[2,0,12,10]", {2, 0}}, {"[1,9,11,9]", {1}}}, 2),
            "[0, 1, 2, 10, 11, 12]");
}

TEST(JoinedOutput, WeighsAMeanByTheRows) {
  EXPECT_EQ(join({Joining::Mean}, SLUICE_FLOAT16, {{"1", {0, 1}}, {"4", {2}}}), "2");
}

TEST(JoinedOutput, PassesANaNOnAndWrapsIntegers) {
  EXPECT_EQ(join({Joining::Max}, SLUICE_FLOAT32, {{"[nan,1]", {0, 1}}, {"[1,nan]", {2}}}), "[nan, nan]");
  EXPECT_EQ(join({Joining::Sum}, SLUICE_INT8, {{"100", {0, 1}}, {"100", {2}}}), "-56");
}

TEST(JoinedOutput, RefusesWhatDoesNotFitTogether) {
  EXPECT_EQ(join({Joining::Rows}, SLUICE_INT8, {{"[[1],[2]]", {0, 1}}, {"[[3,4]]", {2}}}),
            "has other sizes in each batch");
  EXPECT_EQ(join({Joining::RowsIfEqual}, SLUICE_INT8, {{"[1,2,3,4]", {0, 1}}}),
            "does not have a part for each row of a batch");
  EXPECT_EQ(join({Joining::Sum}, SLUICE_INT8, {{"1", {0, 1}}}), "incomplete");
}
