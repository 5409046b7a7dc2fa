// Drawing boxes on images, and choosing crops around them. A box is [top, left, bottom, right], from 0 to 1.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/math/Streams.h"
#include "compiler/lower/ops/text/TextCalls.h"

using namespace mlir;

namespace sluice::lower {

static Tensor makeFloats(Emitter &emit, ArrayRef<float> numbers) {
  return emit.constant(
      DenseElementsAttr::get(RankedTensorType::get(std::ssize(numbers), emit.builder.getF32Type()), numbers));
}

/// A row for each colour that the boxes get in turn.
static Tensor getColors(Node &node, Size channels) {
  static constexpr float kUsual[] = {1,   1,   0, 1, 0,   0, 1, 1, 1, 0, 0,   1, 0, 1, 0, 1, 0.5, 0, 0.5, 1,
                                     0.5, 0.5, 0, 1, 0.5, 0, 0, 1, 0, 0, 0.5, 1, 0, 1, 1, 1, 1,   0, 1,   1};
  Emitter &emit = node.emit;
  Tensor usual = makeFloats(emit, kUsual).reshape({std::ssize(kUsual) / 4, 4}).slice(1, 0, channels);
  usual = where(emit.integer(channels) == 1, 1, usual);
  if (node.inputs().size() == 2 || !node.hasRank(2, 2))
    return usual;
  Tensor given = node.input(2);
  emit.require(given.size(1) >= channels, "the colours must have as many channels as the images");
  Size count = select(given.size(0) > 0, given.size(0), usual.size(0));
  return concat({given.slice(1, 0, channels), usual}, 0).slice(0, 0, count);
}

/// Each pixel learns which is the last box whose outline it is on.
static Results lowerDrawBoxes(Node &node) {
  if (!node.hasRank(0, 4) || !node.hasRank(1, 3))
    return {};
  Emitter &emit = node.emit;
  Tensor images = node.input(0);
  Size channels = images.size(3);
  emit.require(channels > 0 && channels <= 4 && isUnequal(channels, 2),
               "images have 1, 3 or 4 channels, not {}", channels);
  Tensor boxes = node.input(1).withShape({images.size(0), node.input(1).size(1), 4},
                                         "the sizes of the boxes and of [images, boxes, 4]");
  if (emit.hasFailed())
    return {};
  auto getEdge = [&](int64_t index) {
    return (boxes.slice(2, index, 1) * boxes.scalar(images.size(1 + index % 2) - 1)).toIndex();
  };
  Tensor top = getEdge(0);
  Tensor left = getEdge(1);
  Tensor bottom = getEdge(2);
  Tensor right = getEdge(3);
  Tensor height = emit.integer(images.size(1));
  Tensor width = emit.integer(images.size(2));
  Shape pixels(ArrayRef(images.shape()).drop_back());
  Tensor owners = emit.integer(-1).broadcastTo(product(pixels));
  auto drawLine = [&](Tensor y, Tensor x) {
    Tensor isDrawn = (y >= max(top, 0)) & (y <= min(bottom, height - 1)) & (x >= max(left, 0)) &
                     (x <= min(right, width - 1));
    Tensor places = where(isDrawn, (emit.iota(pixels[0]).alongAxis(0, 3) * height + y) * width + x, -1);
    owners = owners.scatter(Function::Max, flatten(places),
                            flatten(emit.iota(boxes.size(1)).insertAxis(1).broadcastTo(places.shape())));
  };
  for (Tensor y : {top, bottom})
    drawLine(y, emit.iota(pixels[2]));
  for (Tensor x : {left, right})
    drawLine(emit.iota(pixels[1]), x);
  owners = owners.reshape(pixels);
  Tensor colors = getColors(node, channels).to(images.element());
  return where(owners.insertAxis(3) >= 0,
               colors.gather(map(Function::Rem, {owners, emit.integer(colors.size(0))}), 0), images);
}

/// An attribute of two positive numbers, up to `most`.
static void addRange(Node &node, StringRef name, float most, SmallVector<float> &limits) {
  auto range = cast<ArrayAttr>(node.get(name));
  for (const APFloat &limit : range.getAsValueRange<FloatAttr>())
    limits.push_back(limit.convertToFloat());
  if (range.size() != 2 ||
      !llvm::all_of(ArrayRef(limits).take_back(2), [&](float limit) { return limit > 0 && limit <= most; }))
    (void)node.fail("{0} must be two positive numbers, up to {1}", name, most);
}

static Results lowerDistortedBox(Node &node) {
  Emitter &emit = node.emit;
  std::optional<Shape> image = node.sizes(0, 3);
  SmallVector<float> limits;
  addRange(node, "aspect_ratio_range", 1e9, limits);
  addRange(node, "area_range", 1, limits);
  if (!image || !node.hasRank(1, 3) || !isBetween(node, "max_attempts", 1) || emit.hasFailed())
    return {};
  image->pop_back();
  for (Size size : *image)
    emit.require(size >= 0 && size < INT32_MAX, "an image cannot have a side of {}", size);
  Tensor boxes = node.input(1).withSize(2, 4, "the length of a box and 4");
  emit.requireAll((boxes >= 0) & (boxes <= 1), "the corners of the boxes must be from 0 to 1");
  emit.require(node.flag("use_image_if_no_bounding_boxes") || boxes.count() > 0,
               "it needs a box, or use_image_if_no_bounding_boxes");
  Tensor covered =
      node.has("min_object_covered") ? boxes.scalar(node.real("min_object_covered")) : getSingle(node, 2);
  emit.requireAll(covered >= 0, "min_object_covered must not be negative");
  int64_t attempts = node.integer("max_attempts");
  Stream inputs = getStream(node, attempts);
  if (emit.hasFailed())
    return {};
  Tensor sides = emit.fromSizes(*image, emit.builder.getI64Type(), 2);
  inputs.append({sides, boxes, covered, makeFloats(emit, limits), emit.integer(attempts)});
  Tensor corners = callFor(sides.element(), {2, 2}, "sample_crop", inputs);
  Tensor start = flatten(corners.slice(0, 0, 1));
  auto withChannels = [&](Tensor pair, int64_t last) {
    return pair.pad(emit.integer(last), Size(0), Size(3)).to(node.outputType());
  };
  return {withChannels(start, 0), withChannels(flatten(corners.slice(0, 1, 1)) - start, -1),
          (corners.to(boxes.element()) / sides.to(boxes.element())).reshape({1, 1, 4})};
}

ArrayRef<OpRecord> getBoxOps() {
  using enum Trait;
  static constexpr StringLiteral kNote = "Computed by the runtime library";
  static constexpr OpRecord kOps[] = {
      {"DrawBoundingBoxes", lowerDrawBoxes, ofRank(4)},
      {"DrawBoundingBoxesV2", lowerDrawBoxes, ofRank(4)},
      {"SampleDistortedBoundingBox", lowerDistortedBox, Random, kNote},
      {"SampleDistortedBoundingBoxV2", lowerDistortedBox, Random, kNote},
      {"StatelessSampleDistortedBoundingBox", lowerDistortedBox, Random, kNote},
  };
  return kOps;
}

} // namespace sluice::lower
