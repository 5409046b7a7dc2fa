// Colour spaces and adjustments of images whose channels come last.
#include "compiler/lower/OpRecord.h"

using namespace mlir;

namespace sluice::lower {

namespace {
/// Each keeps a last axis of size 1. The hue is in turns.
struct Hsv {
  Tensor hue;
  Tensor saturation;
  Tensor value;
};
} // namespace

static Tensor getChannel(Tensor image, int64_t channel) { return image.slice(image.rank() - 1, channel, 1); }

static Tensor getImage(Node &node, int64_t leastRank) {
  if (!node.hasRankAtLeast(0, leastRank) || (node.inputs().size() > 1 && !node.hasRank(1, 0)))
    return {};
  Tensor image = node.input(0).withSize(-1, 3, "the number of channels and 3");
  return node.emit.hasFailed() ? Tensor() : image;
}

static Tensor getRange(Tensor image) {
  int64_t last = image.rank() - 1;
  return image.reduce(Function::Max, last, /*keep=*/true) - image.reduce(Function::Min, last, /*keep=*/true);
}

static Hsv toHsv(Tensor image) {
  Tensor red = getChannel(image, 0);
  Tensor green = getChannel(image, 1);
  Tensor blue = getChannel(image, 2);
  Tensor value = max(max(red, green), blue);
  Tensor range = getRange(image);
  Tensor scale = 1 / range * (1.0 / 6);
  Tensor hue = where(red == value, scale * (green - blue),
                     where(green == value, scale * (blue - red) + 2.0 / 6, scale * (red - green) + 4.0 / 6));
  hue = where(range > 0, hue, 0);
  return {where(hue < 0, hue + 1, hue), where(value > 0, range / value, 0), value};
}

/// The fully saturated colour of a hue.
static Tensor getPureColor(Tensor hue) {
  Tensor sixths = 6 * hue;
  Tensor channels = concat({abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)}, hue.rank() - 1);
  return min(max(channels, 0), 1);
}

static Tensor toRgb(const Hsv &color) {
  return (1 - color.saturation + color.saturation * getPureColor(color.hue)) * color.value;
}

static Results lowerRgbToHsv(Node &node) {
  Tensor image = getImage(node, 1);
  if (!image)
    return {};
  auto [hue, saturation, value] = toHsv(image);
  return concat({hue, saturation, value}, image.rank() - 1);
}

static Results lowerHsvToRgb(Node &node) {
  Tensor image = getImage(node, 1);
  return image ? toRgb({getChannel(image, 0), getChannel(image, 1), getChannel(image, 2)}) : Results();
}

/// It keeps the least and the greatest channel, whatever their signs.
static Results lowerAdjustHue(Node &node) {
  Tensor image = getImage(node, 3);
  if (!image)
    return {};
  Hsv color = toHsv(image);
  Tensor hue = color.hue + node.input(1);
  return color.value + getRange(image) * (getPureColor(hue - floor(hue)) - 1);
}

static Results lowerAdjustSaturation(Node &node) {
  Tensor image = getImage(node, 3);
  if (!image)
    return {};
  Hsv color = toHsv(image);
  color.saturation = min(max(color.saturation * node.input(1), 0), 1);
  return toRgb(color);
}

static Results lowerAdjustContrast(Node &node) {
  if (!node.hasRankAtLeast(0, 3) || !node.hasRank(1, 0))
    return {};
  Tensor image = node.input(0);
  Tensor mean = image.reduce(Function::Add, {image.rank() - 3, image.rank() - 2}, /*keep=*/true) /
                image.scalar(image.size(-3) * image.size(-2));
  return (image - mean) * node.input(1).to(image.element()) + mean;
}

ArrayRef<OpRecord> getColorOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"AdjustContrastv2", lowerAdjustContrast, Widened},
      {"AdjustHue", lowerAdjustHue, Widened},
      {"AdjustSaturation", lowerAdjustSaturation, Widened},
      {"HSVToRGB", lowerHsvToRgb, Widened},
      {"RGBToHSV", lowerRgbToHsv, Widened},
  };
  return kOps;
}

} // namespace sluice::lower
