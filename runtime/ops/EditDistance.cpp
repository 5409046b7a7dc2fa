#include "runtime/ops/Call.h"

#include <numeric>

/// Levenshtein's table, row by row. `row` has room for one more than `b`.
static int64_t countEdits(std::span<const int64_t> a, std::span<const int64_t> b, int64_t *row) {
  std::iota(row, row + b.size() + 1, 0);
  for (int64_t symbol : a) {
    int64_t diagonal = row[0]++;
    for (size_t column = 0; column < b.size(); ++column) {
      int64_t replaced = diagonal + (symbol == b[column] ? 0 : 1);
      diagonal = row[column + 1];
      row[column + 1] = std::min({replaced, diagonal + 1, row[column] + 1});
    }
  }
  return row[b.size()];
}

/// Takes the symbols of some sequences and their checked row splits, and then the same for as many others.
/// Gives the distance within each pair.
SLUICE_OP(edit_distance) {
  auto getSequence = [&](int64_t input, size_t index) {
    std::span<const int64_t> splits = call.input<int64_t>(input + 1);
    return call.input<int64_t>(input).subspan(splits[index], splits[index + 1] - splits[index]);
  };
  char *row = call.context.getScratch((std::ssize(call.input<int64_t>(2)) + 1) * int64_t{sizeof(int64_t)});
  std::span<int64_t> distances = call.output<int64_t>(0);
  for (size_t index = 0; row && index < distances.size(); ++index)
    distances[index] =
        countEdits(getSequence(0, index), getSequence(2, index), reinterpret_cast<int64_t *>(row));
  return row != nullptr;
}
