#include "runtime/ops/Call.h"

#include <algorithm>
#include <cmath>
#include <numeric>

/// Keeps the best `k` so far in a heap with the worst on top: O(n log k).
template <typename T>
static void selectRow(const T *values, int64_t length, int64_t *best, int64_t k) {
  // A NaN counts as the largest value, so that the order is total.
  auto isBetter = [values](int64_t a, int64_t b) {
    bool aIsNan = std::isnan(values[a]);
    bool bIsNan = std::isnan(values[b]);
    if (aIsNan != bIsNan)
      return aIsNan;
    return aIsNan || values[a] == values[b] ? a < b : values[a] > values[b];
  };
  std::iota(best, best + k, 0);
  std::make_heap(best, best + k, isBetter);
  for (int64_t index = k; index < length; ++index) {
    if (!isBetter(index, best[0]))
      continue;
    std::pop_heap(best, best + k, isBetter);
    best[k - 1] = index;
    std::push_heap(best, best + k, isBetter);
  }
  std::sort_heap(best, best + k, isBetter);
}

template <typename T>
static void selectRows(const sluice_view &values, const sluice_view &indices) {
  int32_t last = values.rank - 1;
  int64_t rows = std::accumulate(values.shape, values.shape + last, int64_t{1}, std::multiplies());
  int64_t length = values.shape[last];
  int64_t k = indices.shape[last];
  for (int64_t row = 0; k > 0 && row < rows; ++row)
    selectRow(static_cast<const T *>(values.data) + row * length, length,
              static_cast<int64_t *>(indices.data) + row * k, k);
}

/// Takes f32, f64, i64 or u64 values [..., n]. Gives the indices [..., k] of the largest in each row, largest
/// first; of equal values the earlier one comes first.
SLUICE_OP(top_k) {
  const sluice_view &values = call.getInput(0);
  if (values.dtype == SLUICE_FLOAT32)
    selectRows<float>(values, call.getOutput(0));
  else if (values.dtype == SLUICE_FLOAT64)
    selectRows<double>(values, call.getOutput(0));
  else if (values.dtype == SLUICE_INT64)
    selectRows<int64_t>(values, call.getOutput(0));
  else
    selectRows<uint64_t>(values, call.getOutput(0));
  return true;
}
