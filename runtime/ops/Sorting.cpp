#include "runtime/ops/Parallel.h"
#include "runtime/ops/Temporary.h"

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

/// Threads sort runs, and then merge them in pairs. No two rows are equal, so there is only one result.
static bool sortOnThreads(Call &call, std::span<int64_t> order, const auto &comesBefore) {
  constexpr int64_t kRunLength = 4096;
  constexpr int64_t kCyclesToMove = 20;
  int64_t count = std::ssize(order);
  auto forEachRun = [&](int64_t length, const auto &visit) {
    forEachUnit(call.getThreads(), {(count + length - 1) / length, length * kCyclesToMove},
                [&](int64_t run) { visit(run * length, std::min((run + 1) * length, count)); });
  };
  int64_t *source = order.data();
  forEachRun(kRunLength,
             [&](int64_t begin, int64_t end) { std::sort(source + begin, source + end, comesBefore); });
  if (count <= kRunLength)
    return true;
  Temporary<int64_t> spare(call.context, count);
  if (!spare)
    return false;
  int64_t *target = spare.data();
  for (int64_t length = kRunLength; length < count; length *= 2) {
    forEachRun(2 * length, [&](int64_t begin, int64_t end) {
      int64_t *middle = source + std::min(begin + length, end);
      std::merge(source + begin, middle, middle, source + end, target + begin, comesBefore);
    });
    std::swap(source, target);
  }
  if (source != order.data())
    std::copy_n(source, count, order.data());
  return true;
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
  if (!std::ranges::is_sorted(order, comesBefore) && !sortOnThreads(call, order, comesBefore))
    return false;
  for (size_t position = 0; position < order.size(); ++position)
    isNew[position] = position == 0 || compareRows(call, order[position - 1], order[position]) != 0;
  return true;
}
