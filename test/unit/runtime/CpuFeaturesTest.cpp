#include "runtime/platform/CpuFeatures.h"
#include "runtime/base/Error.h"

#include <gtest/gtest.h>

using namespace sluice::runtime;

#ifdef __x86_64__
TEST(CpuFeatures, AgreesWithTheCompilersOwnTest) {
  EXPECT_EQ(checkCpuFeatures("sse2,avx2") == SLUICE_OK, __builtin_cpu_supports("avx2") != 0);
  EXPECT_EQ(checkCpuFeatures("avx512f") == SLUICE_OK, __builtin_cpu_supports("avx512f") != 0);
  EXPECT_EQ(checkCpuFeatures("sse4a") == SLUICE_OK, __builtin_cpu_supports("sse4a") != 0);
}

TEST(CpuFeatures, NamesWhatIsMissing) {
  // No processor has both.
  EXPECT_EQ(checkCpuFeatures("avx512f,xop"), SLUICE_FAILED_PRECONDITION);
  EXPECT_NE(std::string(getLastError()).find(__builtin_cpu_supports("xop") ? "avx512f" : "xop"),
            std::string::npos);
}
#endif

TEST(CpuFeatures, MatchesWholeNames) { EXPECT_EQ(checkCpuFeatures("xopen,no-avx512f"), SLUICE_OK); }
