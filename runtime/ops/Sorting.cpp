#include "runtime/ops/Call.h"

#include <algorithm>
#include <compare>
#include <numeric>

using namespace sluice::runtime;

static std::strong_ordering compareRows(const Call &call, int64_t a, int64_t b) {
  for (int64_t input = 0; input < call.getInputCount(); ++input) {
    const sluice_view &keys = call.getInput(input);
    const auto *numbers = static_cast<const int64_t *>(keys.data);
    int64_t width = keys.rank == 1 ? 1 : keys.shape[1];
    for (int64_t column = 0; column < width; ++column) {
      int64_t first = a * width + column;
      int64_t second = b * width + column;
      std::strong_ordering order = keys.dtype == SLUICE_STRING
                                       ? call.text(input, first) <=> call.text(input, second)
                                       : numbers[first] <=> numbers[second];
      if (order != 0)
        return order;
    }
  }
  return std::strong_ordering::equal;
}

/// Takes vectors or matrices of i64 or strings, which side by side make one matrix. Gives the numbers of its
/// rows in ascending, stable order, and whether each of those differs from the one before.
SLUICE_OP(sort_rows) {
  std::span<int64_t> order = call.output<int64_t>(0);
  std::span<bool> isNew = call.output<bool>(1);
  auto comesBefore = [&](int64_t a, int64_t b) {
    std::strong_ordering rows = compareRows(call, a, b);
    return rows == 0 ? a < b : rows < 0;
  };
  std::iota(order.begin(), order.end(), 0);
  // The indices of most sparse tensors are in order already.
  if (!std::ranges::is_sorted(order, comesBefore))
    std::ranges::sort(order, comesBefore);
  for (size_t position = 0; position < order.size(); ++position)
    isNew[position] = position == 0 || compareRows(call, order[position - 1], order[position]) != 0;
  return true;
}
