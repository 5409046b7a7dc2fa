// Sampling images at computed places.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Derivatives.h"
#include "compiler/lower/ops/math/Streams.h"

using namespace mlir;

namespace sluice::lower {

/// The pixels [..., channels] at whole coordinates, with `outside` beyond the edges.
static Tensor readPixels(Tensor images, Tensor numbers, Tensor y, Tensor x, Operand outside) {
  Emitter &emit = images.getEmitter();
  Tensor height = emit.integer(images.size(1));
  Tensor width = emit.integer(images.size(2));
  y = y.toIndex();
  x = x.toIndex();
  Tensor isInside = (y >= 0) & (y < height) & (x >= 0) & (x < width);
  Tensor pixels = images.reshape({product(ArrayRef(images.shape()).drop_back()), images.size(3)})
                      .gather((numbers * height + y) * width + x, 0);
  return where(isInside.insertAxis(isInside.rank()), pixels, outside);
}

static Tensor perPixel(Tensor x) { return x.insertAxis(x.rank()); }

static Tensor interpolate(Tensor images, Tensor numbers, Tensor y, Tensor x, Operand outside) {
  auto mix = [](Tensor first, Tensor second, Tensor at) {
    return first + (second - first) * perPixel(at - floor(at));
  };
  auto readRow = [&](Tensor row) {
    return mix(readPixels(images, numbers, row, floor(x), outside).to(x.element()),
               readPixels(images, numbers, row, map(Function::Ceil, {x}), outside).to(x.element()), x);
  };
  Tensor top = readRow(floor(y));
  return mix(top, readRow(map(Function::Ceil, {y})), y);
}

static Tensor roundAwayFromZero(Tensor x) {
  Tensor whole = floor(abs(x));
  return sign(x) * where(abs(x) - whole >= 0.5, whole + 1, whole);
}

/// `inputs` are the images, the boxes and the number of each one's image. Empty after an error.
static Tensors cropAndResize(Node &node, ArrayRef<Tensor> inputs, const std::optional<Shape> &sizes) {
  Emitter &emit = node.emit;
  Tensor images = inputs[0];
  if (!sizes || images.rank() != 4 || inputs[1].rank() != 2 || inputs[2].rank() != 1) {
    (void)node.fail("it needs images of rank 4, a matrix of boxes and a vector of indices");
    return {};
  }
  Tensor numbers = inputs[2].toIndex();
  Tensor boxes = inputs[1].withShape({numbers.size(0), 4}, "the sizes of the boxes and of [indices, 4]");
  emit.require(images.size(1) > 0 && images.size(2) > 0 && (*sizes)[0] > 0 && (*sizes)[1] > 0,
               "the images and the crops must have pixels");
  emit.requireAll(abs(boxes) < std::numeric_limits<double>::infinity(), "the boxes must be finite");
  Size allExist =
      ((numbers >= 0) & (numbers < emit.integer(images.size(0)))).reduceAll(Function::Min).toSizes().front();
  emit.require(isUnequal(allExist, 0), "a box's index is not in [0, {})", images.size(0),
               prim::Status::OutOfRange);
  if (emit.hasFailed())
    return {};

  Tensor isInside = emit.scalar(emit.builder.getI1Type(), 1);
  auto getPlaces = [&](int64_t axis) {
    Size count = (*sizes)[axis];
    Tensor from = boxes.slice(1, axis, 1);
    Tensor to = boxes.slice(1, axis + 2, 1);
    Tensor last = boxes.scalar(images.size(axis + 1) - 1);
    Tensor offsets =
        emit.iota(count).to(boxes.element()) * ((to - from) * last / boxes.scalar(maximum(count - 1, 1)));
    // The extreme keeps the product from fusing with the sum, which decides about the pixels at the edge.
    Tensor spread = min(from * last, std::numeric_limits<double>::infinity()) +
                    min(offsets, std::numeric_limits<double>::infinity());
    Tensor places = where(emit.integer(count) > 1, spread, 0.5 * (from + to) * last).insertAxis(2 - axis);
    isInside = isInside & (places >= 0) & (places <= last);
    return places;
  };
  Tensor y = getPlaces(0);
  Tensor x = getPlaces(1);
  numbers = numbers.alongAxis(0, 3);
  Tensor crops =
      node.text("method") == "nearest"
          ? readPixels(images, numbers, roundAwayFromZero(y), roundAwayFromZero(x), 0.0).to(x.element())
          : interpolate(images, numbers, y, x, 0.0);
  double outside = node.has("extrapolation_value") ? node.real("extrapolation_value") : 0;
  return {where(perPixel(isInside), crops, outside)};
}

static Results lowerCropAndResize(Node &node) { return cropAndResize(node, node.inputs(), node.sizes(3, 2)); }

static Results lowerCropGradientByImage(Node &node) {
  std::optional<Shape> shape = node.shape(3);
  if (!shape || !node.hasRank(0, 4))
    return {};
  Tensor dy = node.input(0);
  Tensors gradients = pullBack(dy.scalar(0.0).broadcastTo(*shape), dy, [&](ArrayRef<Tensor> images) {
    return cropAndResize(node, {images[0], node.input(1), node.input(2)}, Shape{dy.size(1), dy.size(2)});
  });
  return gradients.empty() ? Results() : gradients.front().to(node.outputType());
}

static Results lowerCropGradientByBoxes(Node &node) {
  if (!node.hasRank(0, 4))
    return {};
  Tensor dy = node.input(0);
  return pullBack(node.input(2), dy, [&](ArrayRef<Tensor> boxes) {
    return cropAndResize(node, {node.input(1), boxes[0], node.input(3)}, Shape{dy.size(1), dy.size(2)});
  });
}

/// What a glimpse shows beyond the edges: zeros, or noise like its image. Null after an error.
static Tensor makeNoise(Node &node, const Shape &shape) {
  Tensor images = node.input(0);
  StringRef kind = node.text("noise");
  if (kind.empty())
    kind = node.flag("uniform_noise") ? "uniform" : "gaussian";
  if (kind != "uniform" && (node.flag("uniform_noise") || (kind != "zero" && kind != "gaussian")))
    (void)node.fail("noise must be uniform, gaussian or zero, and agree with uniform_noise");
  if (kind == "zero" || node.emit.hasFailed())
    return images.scalar(0.0);
  Axes axes = getAxisRange(1, kind == "uniform" ? 4 : 3);
  auto gather = [&](Function function, Tensor x) { return x.reduce(function, axes, /*keep=*/true); };
  Tensor least = gather(Function::Min, images);
  Tensor most = gather(Function::Max, images);
  Tensor draws = node.emit
                     .call(kind == "uniform" ? "random_uniform" : "random_normal",
                           advance(node, product(shape)), {{images.element(), shape}})
                     .front();
  if (kind == "uniform")
    return least + draws * (most - least);
  Tensor count = images.scalar(images.size(1) * images.size(2));
  Tensor mean = gather(Function::Add, images) / count;
  Tensor deviation = sqrt(gather(Function::Add, (images - mean) * (images - mean)) / count);
  return min(max(mean + draws * deviation, least), most);
}

static Results lowerGlimpse(Node &node) {
  std::optional<Shape> sizes = node.sizes(1, 2);
  if (!sizes || !node.hasRank(0, 4) || !node.hasRank(2, 2))
    return {};
  Emitter &emit = node.emit;
  Tensor images = node.input(0);
  Tensor offsets =
      node.input(2).withShape({images.size(0), 2}, "the sizes of the offsets and of [images, 2]");
  for (Size &size : *sizes)
    size = emit.requireNonNegative(size, "a size");
  // The second version takes an offset for a corner, unless it is both normalized and centered.
  bool isMiddle = node.getOp() == "ExtractGlimpse" || (node.flag("normalized") && node.flag("centered"));
  auto getPlaces = [&](int64_t axis) {
    Tensor whole = offsets.scalar(images.size(axis + 1));
    Tensor start = offsets.slice(1, axis, 1);
    if (node.flag("normalized"))
      start = start * whole;
    if (node.flag("centered"))
      start = (isMiddle ? start / 2 : start) + whole / 2;
    if (isMiddle)
      start = start - offsets.scalar((*sizes)[axis]) / 2;
    return (start.toIndex() + emit.iota((*sizes)[axis])).insertAxis(2 - axis);
  };
  Tensor noise = makeNoise(node, {images.size(0), (*sizes)[0], (*sizes)[1], images.size(3)});
  return readPixels(images, emit.iota(images.size(0)).alongAxis(0, 3), getPlaces(0), getPlaces(1), noise);
}

/// Brings a coordinate into the image, as `fill_mode` says.
static Tensor fold(Node &node, Tensor x, Size size) {
  StringRef mode = node.text("fill_mode");
  if (mode == "CONSTANT")
    return x;
  Tensor length = x.scalar(size);
  auto truncate = [](Tensor quotient) { return sign(quotient) * floor(abs(quotient)); };
  if (mode == "REFLECT") {
    Tensor period = 2 * length;
    Tensor below = x + period * truncate(-x / period);
    Tensor above = x - period * truncate(x / period);
    x = where(x < 0, where(below < -length, below + period, -below - 1),
              where(x > length - 1, where(above >= length, period - above - 1, above), x));
  } else if (mode == "WRAP") {
    // TensorFlow counts the periods with one less than the length.
    Tensor periods = truncate(x / max(length - 1, 1));
    x = where(x < 0, x + length * (1 - periods), where(x > length - 1, x - length * periods, x));
  } else if (mode != "NEAREST") {
    (void)node.fail("fill_mode must be CONSTANT, REFLECT, WRAP or NEAREST");
  }
  return min(max(x, 0), length - 1);
}

static Results lowerProjectiveTransform(Node &node) {
  std::optional<Shape> sizes = node.sizes(2, 2);
  bool hasFill = node.inputs().size() > 3;
  if (!sizes || !node.hasRank(0, 4) || !node.hasRank(1, 2) || (hasFill && !node.hasRank(3, 0)))
    return {};
  Emitter &emit = node.emit;
  Tensor images = node.input(0);
  Tensor transforms =
      node.input(1).withSize(1, 8, "the length of a transform and 8").broadcastTo({images.size(0), 8});
  emit.require((*sizes)[0] > 0 && (*sizes)[1] > 0, "the output must have pixels");
  if (emit.hasFailed())
    return {};
  auto get = [&](int64_t index) { return transforms.slice(1, index, 1).insertAxis(2); };
  Tensor rows = emit.iota((*sizes)[0]).to(transforms.element()).insertAxis(1);
  Tensor columns = emit.iota((*sizes)[1]).to(transforms.element());
  Tensor projection = get(6) * columns + get(7) * rows + 1;
  Tensor x = fold(node, (get(0) * columns + get(1) * rows + get(2)) / projection, images.size(2));
  Tensor y = fold(node, (get(3) * columns + get(4) * rows + get(5)) / projection, images.size(1));
  Tensor numbers = emit.iota(images.size(0)).alongAxis(0, 3);
  Tensor fill = hasFill ? node.input(3).to(images.element()) : images.scalar(0.0);
  Tensor result = node.text("interpolation") == "NEAREST"
                      ? readPixels(images, numbers, roundAwayFromZero(y), roundAwayFromZero(x), fill)
                      : interpolate(images, numbers, y, x, fill).to(images.element());
  return where(perPixel(projection == 0), fill, result);
}

ArrayRef<OpRecord> getImageOps() {
  static constexpr StringLiteral kNote = "Its noise follows `--seed`";
  static constexpr OpRecord kOps[] = {
      {"CropAndResize", lowerCropAndResize},
      {"CropAndResizeGradBoxes", lowerCropGradientByBoxes},
      {"CropAndResizeGradImage", lowerCropGradientByImage},
      {"ExtractGlimpse", lowerGlimpse, ofRank(4), kNote},
      {"ExtractGlimpseV2", lowerGlimpse, ofRank(4), kNote},
      {"ImageProjectiveTransformV2", lowerProjectiveTransform},
      {"ImageProjectiveTransformV3", lowerProjectiveTransform},
  };
  return kOps;
}

} // namespace sluice::lower
