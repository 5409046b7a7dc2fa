// The falling sequence that is nearest to a given one, by pooling adjacent violators.
#include "runtime/ops/Parallel.h"

using namespace sluice::runtime;

/// Until the end, `sums` and `ends` are a stack with an item for each pool.
static void fitRow(const double *row, int64_t length, double *sums, int64_t *ends) {
  auto getStart = [&](int64_t pool) { return pool == 0 ? 0 : ends[pool - 1]; };
  auto getMean = [&](int64_t pool) { return sums[pool] / static_cast<double>(ends[pool] - getStart(pool)); };
  int64_t top = -1;
  for (int64_t index = 0; index < length; ++index) {
    ++top;
    sums[top] = row[index];
    ends[top] = index + 1;
    for (; top > 0 && getMean(top) > getMean(top - 1); --top) {
      sums[top - 1] += sums[top];
      ends[top - 1] = ends[top];
    }
  }
  for (; top >= 0; --top) {
    double mean = getMean(top);
    int64_t start = getStart(top);
    int64_t end = ends[top];
    std::fill(sums + start, sums + end, mean);
    std::fill(ends + start, ends + end, top);
  }
}

/// Takes rows of f64. Gives the fitted ones, and the number of each element's pool.
SLUICE_OP(isotonic_regression) {
  int64_t length = call.getInput(0).shape[1];
  forEachUnit(call.getThreads(), {length == 0 ? 0 : call.getInput(0).shape[0], 20 * length},
              [&](int64_t row) {
                fitRow(&call.input<double>(0)[row * length], length, &call.output<double>(0)[row * length],
                       &call.output<int64_t>(1)[row * length]);
              });
  return true;
}
