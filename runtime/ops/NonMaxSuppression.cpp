#include "runtime/ops/Call.h"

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

/// Takes f32 boxes [n,4], scores [n], and scalars for the overlap and score thresholds. Gives the i32 indices
/// [limit] of the kept boxes, padded with zeros, and their count.
SLUICE_OP(non_max_suppression) {
  const float *corners = call.input<float>(0).data();
  std::span<const float> scores = call.input<float>(1);
  float overlapThreshold = call.input<float>(2).front();
  float scoreThreshold = call.input<float>(3).front();
  int64_t boxCount = std::ssize(scores);
  int32_t *kept = call.output<int32_t>(0).data();
  int64_t limit = call.getOutput(0).shape[0];

  auto *heap = reinterpret_cast<int64_t *>(call.context.getScratch(boxCount * int64_t{sizeof(int64_t)}));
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
  call.output<int32_t>(1).front() = keptCount;
  return true;
}
