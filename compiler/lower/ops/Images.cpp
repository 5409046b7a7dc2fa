// Resizing images and choosing among boxes.
#include "compiler/lower/OpTable.h"

using namespace mlir;

namespace sluice::lower {

/// Where each output pixel's corner, or with `half_pixel_centers` its centre, lies in the input. It is
/// computed in float32, as TensorFlow does, because the rounding decides which pixels are read.
static Tensor getSourcePositions(Node &node, Size input, Size output) {
  Tensor pixels = node.emit.iota(output).to(node.emit.builder.getF32Type());
  Size trimmed = select(node.flag("align_corners") && output > 1, 1, 0);
  Tensor scale = pixels.scalar(input - trimmed) / pixels.scalar(output - trimmed);
  return (node.flag("half_pixel_centers") ? pixels + 0.5 : pixels) * scale;
}

static Tensor gatherClamped(Tensor image, Tensor positions, int64_t axis) {
  Tensor indices = positions.to(image.getEmitter().builder.getI64Type());
  return image.gather(min(max(indices, 0), indices.scalar(image.size(axis) - 1)), axis);
}

static Tensor resizeNearest(Node &node, Tensor image, int64_t axis, Size size) {
  Tensor positions = getSourcePositions(node, image.size(axis), size);
  return gatherClamped(image, floor(node.flag("align_corners") ? positions + 0.5 : positions), axis);
}

static Tensor resizeLinear(Node &node, Tensor image, int64_t axis, Size size) {
  Tensor positions = getSourcePositions(node, image.size(axis), size);
  if (node.flag("half_pixel_centers"))
    positions = positions - 0.5;
  Tensor before = gatherClamped(image, floor(positions), axis).to(positions.element());
  Tensor after = gatherClamped(image, map(Function::Ceil, {positions}), axis).to(positions.element());
  return before + (after - before) * (positions - floor(positions)).alongAxis(axis, image.rank());
}

template <Tensor (*resizeAxis)(Node &, Tensor, int64_t, Size)>
static Results lowerResize(Node &node) {
  std::optional<Shape> sizes = node.sizes(1, 2);
  if (!sizes || !node.hasRank(0, 4))
    return {};
  if (node.flag("align_corners") && node.flag("half_pixel_centers"))
    return node.fail("align_corners and half_pixel_centers exclude each other");
  Tensor image = node.input(0);
  for (int64_t axis : {2, 1}) {
    Size size = (*sizes)[axis - 1];
    node.emit.require(size > 0 && image.size(axis) > 0, "an axis of {} pixels cannot be resized to {}",
                      {image.size(axis), size});
    image = resizeAxis(node, image, axis, size);
  }
  return image;
}

/// The versions differ in which thresholds are inputs, and the fourth can pad its result.
static Results lowerNonMaxSuppression(Node &node) {
  std::optional<Size> limit = node.size(2);
  if (!limit || !node.hasRank(0, 2) || !node.hasRank(1, 1) ||
      !llvm::all_of(llvm::seq<size_t>(3, node.inputs().size()),
                    [&](size_t input) { return node.hasRank(input, 0); }))
    return {};
  Type real = node.emit.builder.getF32Type();
  Tensor scores = node.input(1).to(real);
  Tensor boxes =
      node.input(0).to(real).withShape({scores.size(0), 4}, "the sizes of the boxes and of [scores, 4]");
  auto getThreshold = [&](size_t input, double otherwise) {
    return input < node.inputs().size() ? node.input(input).to(real) : scores.scalar(otherwise);
  };
  Tensor overlap = getThreshold(3, node.inputs().size() == 3 ? node.real("iou_threshold") : 0);
  node.emit.requireAll((overlap >= 0) & (overlap <= 1), "iou_threshold must be from 0 to 1");
  Tensor leastScore = getThreshold(4, std::numeric_limits<float>::lowest());

  bool pads = node.flag("pad_to_max_output_size");
  Size room = node.emit.requireNonNegative(*limit, "max_output_size");
  Type integer = node.emit.builder.getI32Type();
  SmallVector<Tensor> outputs =
      node.emit.call("non_max_suppression", {boxes, scores, overlap, leastScore},
                     {{integer, {pads ? room : minimum(room, scores.size(0))}}, {integer, {}}});
  if (!pads)
    outputs[0] = outputs[0].slice(0, 0, outputs[1].toSizes().front());
  return node.getOp() == "NonMaxSuppressionV4" ? Results{outputs[0], outputs[1]} : outputs[0];
}

ArrayRef<Lowering> getImageOps() {
  static constexpr Lowering kOps[] = {
      {"NonMaxSuppression", lowerNonMaxSuppression},   {"NonMaxSuppressionV2", lowerNonMaxSuppression},
      {"NonMaxSuppressionV3", lowerNonMaxSuppression}, {"NonMaxSuppressionV4", lowerNonMaxSuppression},
      {"ResizeBilinear", lowerResize<resizeLinear>},   {"ResizeNearestNeighbor", lowerResize<resizeNearest>},
  };
  return kOps;
}

} // namespace sluice::lower
