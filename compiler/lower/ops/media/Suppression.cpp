// Choosing among overlapping boxes.
#include "compiler/lower/OpRecord.h"

using namespace mlir;

namespace sluice::lower {

static constexpr double kLowest = std::numeric_limits<float>::lowest();

namespace {
/// For each list of boxes. The first two are padded with zeros.
struct Selection {
  Tensor indices;
  Tensor scores;
  Tensor counts;
};

/// Scalars of float32.
struct Thresholds {
  Tensor overlap;
  Tensor score;
  Tensor softness;
};
} // namespace

/// `scores` is [lists, n]. `boxes` is [lists, n, 4], or a matrix of their overlaps.
static Selection select(Tensor boxes, Tensor scores, Size room, const Thresholds &thresholds) {
  Emitter &emit = scores.getEmitter();
  Type integer = emit.builder.getI32Type();
  Shape shape = {scores.size(0), room};
  SmallVector<Tensor> outputs = emit.call(
      "non_max_suppression", {boxes, scores, thresholds.overlap, thresholds.score, thresholds.softness},
      {{integer, shape}, {scores.element(), shape}, {integer, {scores.size(0)}}});
  return {outputs[0], outputs[1], outputs[2]};
}

/// The versions differ in which thresholds are inputs, from `first` on.
static Thresholds getThresholds(Node &node, size_t first) {
  Type real = node.emit.builder.getF32Type();
  auto get = [&](size_t input, double otherwise) {
    return input < node.inputs().size() && node.hasRank(input, 0) ? node.input(input).to(real)
                                                                  : node.emit.scalar(real, otherwise);
  };
  Thresholds thresholds = {get(first, node.has("iou_threshold") ? node.real("iou_threshold") : 0),
                           get(first + 1, kLowest), get(first + 2, 0)};
  if (node.getOp() != "NonMaxSuppressionWithOverlaps")
    node.emit.requireAll((thresholds.overlap >= 0) & (thresholds.overlap <= 1),
                         "iou_threshold must be from 0 to 1");
  node.emit.requireAll(thresholds.softness >= 0, "soft_nms_sigma must not be negative");
  return thresholds;
}

static Results lowerNonMaxSuppression(Node &node) {
  std::optional<Size> limit = node.size(2);
  if (!limit || !node.hasRank(0, 2) || !node.hasRank(1, 1))
    return {};
  Type real = node.emit.builder.getF32Type();
  Tensor scores = node.input(1).to(real);
  Size count = scores.size(0);
  Tensor boxes =
      node.getOp() == "NonMaxSuppressionWithOverlaps"
          ? node.input(0).withShape({count, count}, "the sizes of the overlaps and the number of scores")
          : node.input(0)
                .to(real)
                .withShape({count, 4}, "the sizes of the boxes and of [scores, 4]")
                .insertAxis(0);
  bool pads = node.flag("pad_to_max_output_size");
  Size room = node.emit.requireNonNegative(*limit, "max_output_size");
  Selection kept =
      select(boxes, scores.insertAxis(0), pads ? room : minimum(room, count), getThresholds(node, 3));
  Tensor valid = kept.counts.reshape({});
  Size length = pads ? room : valid.toSizes().front();
  auto trim = [&](Tensor row) { return row.reshape(row.count()).slice(0, 0, length); };
  if (node.getOp() == "NonMaxSuppressionV5")
    return {trim(kept.indices), trim(kept.scores).to(node.outputType(1)), valid};
  return node.getOp() == "NonMaxSuppressionV4" ? Results{trim(kept.indices), valid} : trim(kept.indices);
}

/// Selects in each class of each image, then keeps the best of all its classes.
static Results lowerCombined(Node &node) {
  std::optional<Size> perClass = node.size(2);
  std::optional<Size> total = node.size(3);
  if (!perClass || !total || !node.hasRank(0, 4) || !node.hasRank(1, 3))
    return {};
  Emitter &emit = node.emit;
  emit.require(*perClass > 0 && *total > 0, "max_output_size_per_class and max_total_size must be positive");
  Size images = node.input(1).size(0);
  Size count = node.input(1).size(1);
  Size classes = node.input(1).size(2);
  Tensor boxes =
      node.input(0)
          .withShape({images, count, node.input(0).size(2), 4}, "the sizes of the boxes and the scores")
          .broadcastTo({images, count, classes, 4})
          .moveAxis(2, 1)
          .reshape({images * classes, count, 4});
  Size room = minimum(*perClass, count);
  Selection kept = select(boxes, node.input(1).moveAxis(2, 1).reshape({images * classes, count}), room,
                          getThresholds(node, 4));

  Size width = node.flag("pad_per_class") ? minimum(*total, *perClass * classes) : *total;
  Tensor isKept = emit.iota(room) < kept.counts.toIndex().insertAxis(1);
  Tensor scores =
      where(isKept, kept.scores, -std::numeric_limits<double>::infinity()).reshape({images, classes * room});
  Tensor best =
      emit.call("top_k", scores, {{emit.builder.getI64Type(), {images, minimum(width, classes * room)}}})
          .front();
  best = best.pad(best.scalar(0.0), {0, 0}, {images, width});
  Tensor valid =
      min(kept.counts.reshape({images, classes}).reduce(Function::Add, 1), kept.counts.scalar(width));
  Tensor isValid = emit.iota(width) < valid.toIndex().insertAxis(1);
  Tensor places = best + (emit.iota(images) * emit.integer(classes * room)).insertAxis(1);
  Tensor rows = places / emit.integer(room) * emit.integer(count) +
                kept.indices.reshape(kept.indices.count()).gather(places, 0).toIndex();
  Tensor chosen = boxes.reshape({images * classes * count, 4}).gather(rows, 0);
  if (node.flag("clip_boxes"))
    chosen = min(max(chosen, 0), 1);
  return {where(isValid.insertAxis(2), chosen, 0),
          where(isValid, scores.reshape(scores.count()).gather(places, 0), 0),
          where(isValid, (best / emit.integer(room)).to(scores.element()), 0), valid};
}

ArrayRef<OpRecord> getSuppressionOps() {
  using enum Trait;
  static constexpr StringLiteral kNote = "Computed by the runtime library";
  static constexpr OpRecord kOps[] = {
      {"CombinedNonMaxSuppression", lowerCombined, Selects, kNote},
      {"NonMaxSuppression", lowerNonMaxSuppression, Selects, kNote},
      {"NonMaxSuppressionV2", lowerNonMaxSuppression, Selects, kNote},
      {"NonMaxSuppressionV3", lowerNonMaxSuppression, Selects, kNote},
      {"NonMaxSuppressionV4", lowerNonMaxSuppression, Selects, kNote},
      {"NonMaxSuppressionV5", lowerNonMaxSuppression, Selects, kNote},
      {"NonMaxSuppressionWithOverlaps", lowerNonMaxSuppression, Selects, kNote},
  };
  return kOps;
}

} // namespace sluice::lower
