#include "runtime/ops/Call.h"

#include <algorithm>
#include <cmath>

using sluice::runtime::Call;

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

namespace {
struct Candidate {
  /// A heap has the best on top, and of equals the first.
  bool operator<(const Candidate &other) const {
    return score != other.score ? score < other.score : box > other.box;
  }

  float score;
  int32_t box;
  /// How many of the kept boxes it has been compared with.
  int32_t compared;
};
} // namespace

/// Returns the number of boxes kept.
static int32_t selectBoxes(Call &call, int64_t list, Candidate *heap) {
  const sluice_view &boxes = call.getInput(0);
  int64_t count = call.getInput(1).shape[1];
  int64_t room = call.getOutput(0).shape[1];
  const float *scores = call.input<float>(1).data() + list * count;
  float mostOverlap = call.input<float>(2).front();
  float leastScore = call.input<float>(3).front();
  float softness = call.input<float>(4).front();
  int32_t *kept = call.output<int32_t>(0).data() + list * room;
  float *keptScores = call.output<float>(1).data() + list * room;
  auto getOverlap = [&, data = static_cast<const float *>(boxes.data)](int64_t a, int64_t b) {
    return boxes.rank == 2 ? data[a * count + b]
                           : intersectionOverUnion(Box(data + 4 * (list * count + a)),
                                                   Box(data + 4 * (list * count + b)));
  };

  Candidate *end = heap;
  for (int32_t box = 0; box < count; ++box)
    if (scores[box] > leastScore)
      *end++ = {scores[box], box, 0};
  std::make_heap(heap, end);
  int32_t keptCount = 0;
  while (keptCount < room && end != heap) {
    std::pop_heap(heap, end--);
    Candidate &best = *end;
    float before = best.score;
    for (int32_t other = keptCount - 1; other >= best.compared && best.score > leastScore; --other) {
      float overlap = getOverlap(best.box, kept[other]);
      if (softness > 0)
        best.score *= std::exp(-0.5F / softness * overlap * overlap);
      else if (overlap > mostOverlap)
        best.score = leastScore;
    }
    best.compared = keptCount;
    if (best.score == before) {
      kept[keptCount] = best.box;
      keptScores[keptCount++] = best.score;
    } else if (best.score > leastScore) {
      std::push_heap(heap, ++end);
    }
  }
  return keptCount;
}

/// Takes f32 boxes [lists, n, 4] or overlaps [n, n], scores [lists, n], and scalars: the thresholds of the
/// overlap and the score, and a sigma that, unless it is 0, lowers the scores of overlapping boxes instead.
/// Gives the i32 indices and the scores [lists, limit] of the kept boxes, padded with zeros, and their
/// counts.
SLUICE_OP(non_max_suppression) {
  int64_t count = call.getInput(1).shape[1];
  if (count > INT32_MAX)
    return call.fail(SLUICE_INVALID_ARGUMENT, "there are too many boxes");
  auto *heap = reinterpret_cast<Candidate *>(call.context.getScratch(count * int64_t{sizeof(Candidate)}));
  if (!heap)
    return false;
  std::ranges::fill(call.output<int32_t>(0), 0);
  std::ranges::fill(call.output<float>(1), 0);
  for (int64_t list = 0; list < call.getInput(1).shape[0]; ++list)
    call.output<int32_t>(2)[list] = selectBoxes(call, list, heap);
  return true;
}
