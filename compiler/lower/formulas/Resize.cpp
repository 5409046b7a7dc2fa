#include "compiler/lower/formulas/Resize.h"

#include "llvm/ADT/StringSwitch.h"

#include <numbers>

using namespace mlir;

namespace sluice::lower {

using prim::Function;

/// Weights whose sum is below this are not normalized.
static constexpr double kLeastTotal = 1000.0 * std::numeric_limits<float>::min();

namespace {
/// Each output pixel is a weighted sum of input pixels. Both are [outputs, taps].
struct Taps {
  Tensor pixels;
  Tensor weights;
  /// A tap of weight 0 is only there to fill its row, and must not pass a NaN or an Inf on.
  bool isPadded = false;
};

/// One axis of the input and the output.
struct Axis {
  Emitter &emit;
  const ResizeOptions &options;
  /// 1 for the rows, 2 for the columns.
  int64_t number;
  Size input;
  Size output;
  /// Neither axis changes its size.
  Condition isUnchanged = false;

  Tensor toReal(Size size) const { return emit.integer(size).to(emit.builder.getF32Type()); }
  Tensor count(Size length) const { return emit.iota(length).to(emit.builder.getF32Type()); }
  Tensor clamp(Tensor positions) const { return min(max(positions.toIndex(), 0), emit.integer(input - 1)); }

  Tensor getScale(Size from, Size to) const {
    Size trimmed = select(options.alignsCorners && to > 1, 1, 0);
    return toReal(from - trimmed) / toReal(to - trimmed);
  }

  /// Where each output pixel's corner, or with half-pixel centres its centre, lies in the input.
  Tensor getPositions() const {
    return (options.hasHalfPixelCenters ? count(output) + 0.5 : count(output)) * getScale(input, output);
  }

  /// As the positions, but counted from the centre of the first pixel.
  Tensor getSamples() const { return options.hasHalfPixelCenters ? getPositions() - 0.5 : getPositions(); }

  Tensor getNearest() const {
    return clamp(floor(options.alignsCorners ? getPositions() + 0.5 : getPositions()));
  }
};
} // namespace

static Tensor normalize(Tensor weights, Operand otherwise) {
  Tensor total = weights.reduce(Function::Add, 1, /*keep=*/true);
  return where(abs(total) >= kLeastTotal, weights * (1 / total), otherwise);
}

/// Keys's kernel, at a distance below 2.
static Tensor getCubicWeight(Tensor x, double a) {
  return where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a);
}

static Taps getNearestTaps(const Axis &axis) { return {axis.getNearest().insertAxis(1), axis.toReal(1)}; }

static Taps getLinearTaps(const Axis &axis) {
  Tensor samples = axis.getSamples().insertAxis(1);
  Tensor fraction = samples - floor(samples);
  return {axis.clamp(concat({floor(samples), map(Function::Ceil, {samples})}, 1)),
          concat({1 - fraction, fraction}, 1)};
}

/// TensorFlow looks the weights up in a table, so the fraction is rounded to its steps.
static Taps getCubicTaps(const Axis &axis) {
  constexpr double kSteps = 1024;
  Tensor samples = axis.getSamples().insertAxis(1);
  Tensor offsets = axis.count(4) - 1;
  Tensor distances = abs(offsets - map(Function::Round, {(samples - floor(samples)) * kSteps}) / kSteps);
  Tensor pixels = floor(samples) + offsets;
  if (!axis.options.hasHalfPixelCenters)
    return {axis.clamp(pixels), getCubicWeight(distances, -0.75)};
  Tensor weights = where(axis.clamp(pixels) == pixels.toIndex(), getCubicWeight(distances, -0.5), 0);
  return {axis.clamp(pixels), normalize(weights, weights)};
}

static Taps getAreaTaps(const Axis &axis) {
  Tensor scale = axis.getScale(axis.input, axis.output);
  Tensor begin = (axis.count(axis.output) * scale).insertAxis(1);
  Tensor end = ((axis.count(axis.output) + 1) * scale).insertAxis(1);
  Size spanned = floorDiv(axis.input, maximum(axis.output - (axis.options.alignsCorners ? 1 : 0), 1)) + 2;
  Tensor pixels = floor(begin) + axis.count(spanned);
  return {axis.clamp(pixels), max(min(pixels + 1, end) - max(pixels, begin), 0) / scale, /*isPadded=*/true};
}

static double getRadius(StringRef kernel) {
  return llvm::StringSwitch<double>(kernel)
      .Cases({"lanczos1", "box", "triangle"}, 1)
      .Case("gaussian", 1.5)
      .Cases({"keyscubic", "mitchellcubic"}, 2)
      .Case("lanczos3", 3)
      .Case("lanczos5", 5)
      .Default(0);
}

/// `x` is a distance within the radius.
static Tensor getKernelWeight(StringRef kernel, Tensor x) {
  if (kernel == "gaussian")
    return exp(-2 * x * x);
  if (kernel == "box")
    return 0.5 * ((x < 0.5).to(x.element()) + (x <= 0.5).to(x.element()));
  if (kernel == "triangle")
    return 1 - x;
  if (kernel == "keyscubic")
    return getCubicWeight(x, -0.5);
  if (kernel == "mitchellcubic")
    return where(x < 1, (7.0 / 6 * x - 2) * x * x + 8.0 / 9,
                 ((-7.0 / 18 * x + 2) * x - 10.0 / 3) * x + 16.0 / 9);
  double radius = getRadius(kernel);
  Tensor angle = std::numbers::pi * x;
  return where(x <= 1e-3, 1,
               radius * map(Function::Sin, {angle}) * map(Function::Sin, {angle / radius}) / (angle * angle));
}

static Taps getKernelTaps(const Axis &axis) {
  Emitter &emit = axis.emit;
  const ResizeOptions &options = axis.options;
  std::string kernel = StringRef(options.kernel).lower();
  double radius = getRadius(kernel);
  if (radius == 0)
    (void)emit.fail("there is no kernel '{0}'", kernel);
  auto getSetting = [&](Tensor pair) {
    emit.requireEqual(pair.count(), 2, "the number of scales or translations and 2");
    return pair.reshape(emit.hasFailed() ? pair.count() : 2).slice(0, axis.number - 1, 1).reshape({});
  };
  emit.requireAll(getSetting(options.scales) > 0, "a scale must be positive");
  Tensor step = 1 / getSetting(options.scales);
  Tensor stretch = options.antialiases ? max(step, 1) : step.scalar(1.0);
  Tensor samples =
      ((axis.count(axis.output) + 0.5) * step - step * getSetting(options.translations)).insertAxis(1);
  Tensor reach = radius * stretch;
  Size spanned =
      min(2 * map(Function::Ceil, {reach}) + 1, axis.toReal(axis.input)).toIndex().toSizes().front();
  Tensor first = axis.clamp(map(Function::Ceil, {samples - reach - 0.5}));
  Tensor pixels = first + emit.iota(maximum(spanned, 0));
  Tensor distances = abs((pixels.to(step.element()) + 0.5 - samples) * (1 / stretch));
  // At its radius a Lanczos kernel is 0 only but for rounding, and so passes an Inf on as one.
  Tensor isInReach = kernel.starts_with("lanczos") ? distances <= radius : distances < radius;
  Tensor counts = (pixels <= axis.clamp(floor(samples + reach - 0.5))) & isInReach & (samples >= 0) &
                  (samples <= axis.toReal(axis.input));
  return {pixels, normalize(where(counts, getKernelWeight(kernel, distances), 0), 0)};
}

static Taps getTaps(const Axis &axis) {
  switch (axis.options.method) {
  case ResizeMethod::Nearest:
    return getNearestTaps(axis);
  case ResizeMethod::Linear:
    return getLinearTaps(axis);
  case ResizeMethod::Cubic:
    return getCubicTaps(axis);
  case ResizeMethod::Area:
    return getAreaTaps(axis);
  case ResizeMethod::Kernel:
    return getKernelTaps(axis);
  }
}

static Tensor resizeByTaps(Tensor image, const Axis &axis) {
  auto [pixels, weights, isPadded] = getTaps(axis);
  // A gather gives zeros for an index that is out of range.
  if (isPadded)
    pixels = where(weights > 0, pixels, -1);
  Shape shape = weights.shape();
  shape.resize(image.rank() + 1 - axis.number, 1);
  return (image.gather(pixels, axis.number).to(weights.element()) * weights.reshape(shape))
      .reduce(Function::Add, axis.number + 1);
}

static Tensor resizeNearest(Tensor image, const Axis &axis) {
  return image.gather(axis.getNearest(), axis.number);
}

/// Without a reduction, both axes and their users are one kernel.
static Tensor resizeLinear(Tensor image, const Axis &axis) {
  Tensor samples = axis.getSamples();
  Tensor before = image.gather(axis.clamp(floor(samples)), axis.number).to(samples.element());
  Tensor after = image.gather(axis.clamp(map(Function::Ceil, {samples})), axis.number).to(samples.element());
  Tensor between =
      before + (after - before) * (samples - floor(samples)).alongAxis(axis.number, image.rank());
  // TensorFlow copies an image that keeps its size, so an Inf stays one.
  if (std::optional<bool> known = axis.isUnchanged.getKnown())
    return *known ? image.to(samples.element()) : between;
  return where(axis.emit.integer(select(axis.isUnchanged, 1, 0)) != 0, before, between);
}

static bool checkAxis(const Axis &axis) {
  Emitter &emit = axis.emit;
  const ResizeOptions &options = axis.options;
  if (options.alignsCorners && options.hasHalfPixelCenters)
    (void)emit.fail("align_corners and half_pixel_centers exclude each other");
  emit.require(axis.input > 0 && axis.output > 0, "an axis of {} pixels cannot be resized to {}",
               {axis.input, axis.output});
  return !emit.hasFailed();
}

Tensor resize(Tensor image, ArrayRef<Size> sizes, const ResizeOptions &options) {
  Condition isUnchanged = isEqual(image.size(1), sizes[0]) && isEqual(image.size(2), sizes[1]);
  for (int64_t number : {2, 1}) {
    Axis axis{image.getEmitter(), options, number, image.size(number), sizes[number - 1], isUnchanged};
    if (!checkAxis(axis))
      return {};
    if (options.method == ResizeMethod::Nearest)
      image = resizeNearest(image, axis);
    else
      image = options.method == ResizeMethod::Linear ? resizeLinear(image, axis) : resizeByTaps(image, axis);
  }
  return image;
}

Tensor getResizeGradient(Tensor dy, ArrayRef<Size> sizes, const ResizeOptions &options) {
  for (int64_t number : {2, 1}) {
    Axis axis{dy.getEmitter(), options, number, sizes[number - 1], dy.size(number)};
    if (!checkAxis(axis))
      return {};
    auto [pixels, weights, isPadded] = getTaps(axis);
    Tensor rows = dy.moveAxis(number, 0);
    Shape shape = weights.shape();
    shape.resize(5, 1);
    Tensor parts = rows.insertAxis(1) * weights.to(dy.element()).reshape(shape);
    shape = rows.shape();
    shape.front() = axis.input;
    dy = dy.scalar(0.0).broadcastTo(shape).scatter(Function::Add, pixels, parts).moveAxis(0, number);
  }
  return dy;
}

} // namespace sluice::lower
