#include "runtime/core/Context.h"
#include "runtime/ops/Ops.h"

#include <algorithm>

namespace {
/// Either pair of opposite corners may be given.
struct Box {
  explicit Box(const float *corners)
      : top(std::min(corners[0], corners[2])), left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])), right(std::max(corners[1], corners[3])) {}

  float area() const { return (bottom - top) * (right - left); }

  float top, left, bottom, right;
};
} // namespace

static float intersectionOverUnion(const Box &a, const Box &b) {
  if (a.area() <= 0 || b.area() <= 0)
    return 0;
  float height = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F);
  float width = std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  return height * width / (a.area() + b.area() - height * width);
}

bool sluice_op_non_max_suppression(sluice_context *context, const sluice_view *inputs,
                                   const sluice_view *outputs) {
  const auto *corners = static_cast<const float *>(inputs[0].data);
  const auto *scores = static_cast<const float *>(inputs[1].data);
  float overlapThreshold = *static_cast<const float *>(inputs[2].data);
  float scoreThreshold = *static_cast<const float *>(inputs[3].data);
  int64_t boxCount = inputs[1].shape[0];
  auto *kept = static_cast<int32_t *>(outputs[0].data);
  int64_t limit = outputs[0].shape[0];

  auto *heap = reinterpret_cast<int64_t *>(context->getScratch(boxCount * int64_t{sizeof(int64_t)}));
  if (!heap)
    return false;
  int64_t *heapEnd = heap;
  for (int64_t box = 0; box < boxCount; ++box)
    if (scores[box] > scoreThreshold)
      *heapEnd++ = box;
  auto isWorse = [&](int64_t a, int64_t b) { return scores[a] != scores[b] ? scores[a] < scores[b] : a > b; };
  std::make_heap(heap, heapEnd, isWorse);

  int32_t keptCount = 0;
  while (keptCount < limit && heapEnd != heap) {
    std::pop_heap(heap, heapEnd--, isWorse);
    Box candidate(corners + 4 * *heapEnd);
    auto suppresses = [&](int64_t box) {
      return intersectionOverUnion(candidate, Box(corners + 4 * box)) > overlapThreshold;
    };
    if (std::none_of(kept, kept + keptCount, suppresses))
      kept[keptCount++] = static_cast<int32_t>(*heapEnd);
  }
  std::fill(kept + keptCount, kept + limit, 0);
  *static_cast<int32_t *>(outputs[1].data) = keptCount;
  return true;
}
