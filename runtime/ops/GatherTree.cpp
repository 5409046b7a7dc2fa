#include "runtime/ops/Call.h"

#include <cinttypes>

/// Follows each beam of a search back from its end. Takes the ids and the parents, [time, batch, beam], the
/// length of each batch and the end token. Gives the ids of the whole beams.
SLUICE_OP(gather_tree) {
  const int64_t *shape = call.getInput(0).shape;
  int64_t steps = shape[0];
  int64_t width = shape[2];
  int64_t stride = shape[1] * width;
  std::span<const int64_t> ids = call.input<int64_t>(0);
  std::span<const int64_t> parents = call.input<int64_t>(1);
  int64_t endToken = call.integer(3);
  std::span<int64_t> beams = call.output<int64_t>(0);
  std::ranges::fill(beams, endToken);
  for (int64_t beam = 0; beam < stride; ++beam) {
    int64_t length = std::min(steps, call.input<int64_t>(2)[beam / width]);
    int64_t parent = beam % width;
    for (int64_t step = length; step-- > 0;) {
      if (parent < 0 || parent >= width)
        return call.fail(SLUICE_INVALID_ARGUMENT, "the parent %" PRId64 " is not in [0, %" PRId64 ")", parent,
                         width);
      int64_t source = step * stride + beam / width * width + parent;
      beams[step * stride + beam] = ids[source];
      parent = parents[source];
    }
    for (int64_t step = 1; step < length; ++step)
      if (beams[(step - 1) * stride + beam] == endToken)
        beams[step * stride + beam] = endToken;
  }
  return true;
}
