// Convolutions and their gradients.
#include "compiler/lower/OpTable.h"
#include "compiler/lower/ops/nn/Windows.h"

using namespace mlir;

namespace sluice::lower {

static bool hasStaticFilter(Node &node, int64_t rank) {
  if (!node.hasRank(1, rank))
    return false;
  RankedTensorType type = node.input(1).getType();
  if (type.hasStaticShape() && type.getNumElements() > 0 && !type.getElementType().isInteger(1))
    return true;
  return succeeded(node.fail("the filter must hold numbers, and have a shape that is known at compile time"));
}

static std::optional<Window> placeFilter(Node &node, ArrayRef<Size> input, ArrayRef<int64_t> filter) {
  Axes taps(filter.drop_back(2));
  taps.insert(taps.begin(), 1);
  taps.push_back(1);
  Axes strides = toChannelsLast(node, node.integers("strides"), std::ssize(filter));
  std::optional<Window> window = placeWindow(node, input, taps, strides);
  if (!window || (window->outputs.front() == input.front() && window->outputs.back() == input.back() &&
                  strides.front() == 1 && strides.back() == 1))
    return window;
  (void)node.fail("it cannot stride over or pad the batch or the channels");
  return std::nullopt;
}

template <int64_t rank>
static Results lowerConv(Node &node) {
  if (!node.hasRank(0, rank) || !hasStaticFilter(node, rank))
    return {};
  int64_t channelAxis = getChannelAxis(node, rank);
  Tensor x = node.input(0).moveAxis(channelAxis, rank - 1);
  Tensor filter = node.input(1);
  int64_t depth = filter.size(-2).getStatic();
  // Channels that are unknown until run time are taken to be one group.
  int64_t groups = std::max<int64_t>(x.size(-1).getKnown().value_or(depth) / depth, 1);
  x = x.withSize(-1, groups * depth, "the input's channels and a multiple of the filter's");
  if (filter.size(-1).getStatic() % groups != 0)
    return node.fail("the filter's {0} outputs do not divide into {1} groups", filter.size(-1).getStatic(),
                     groups);
  std::optional<Window> window = placeFilter(node, x.shape(), filter.getType().getShape());
  return window ? convolve(x, filter, *window, groups).moveAxis(rank - 1, channelAxis) : Results();
}

/// Repeating each channel turns a multiplier into more channels, each with a filter of its own.
static Tensor repeatChannels(Tensor x, Size inputs, Size multiplier) {
  return x.withSize(3, inputs, "the channels of the input and the filter")
      .insertAxis(4)
      .broadcastTo({x.size(0), x.size(1), x.size(2), inputs, multiplier})
      .reshape({x.size(0), x.size(1), x.size(2), inputs * multiplier});
}

static Results lowerDepthwiseConv(Node &node) {
  if (!node.hasRank(0, 4) || !hasStaticFilter(node, 4))
    return {};
  int64_t channelAxis = getChannelAxis(node, 4);
  Tensor filter = node.input(1);
  Tensor x = repeatChannels(node.input(0).moveAxis(channelAxis, 3), filter.size(2), filter.size(3));
  Size channels = x.size(3);
  filter = filter.reshape({filter.size(0), filter.size(1), 1, channels});
  std::optional<Window> window = placeFilter(node, x.shape(), filter.getType().getShape());
  return window ? convolve(x, filter, *window, channels.getStatic()).moveAxis(3, channelAxis) : Results();
}

static Tensor convolveBack(Node &node, const Shape &shape, Tensor filter, Tensor dy, int64_t groups) {
  std::optional<Window> forward = placeFilter(node, shape, filter.getType().getShape());
  if (!forward)
    return {};
  forward->outputs.back() = filter.size(-1);
  dy = dy.withShape(forward->outputs, "the sizes of out_backprop and of the convolution's result");
  return getInputGradient(shape, filter, dy, *forward, groups);
}

/// With the channels last. It may leave out the batch and the channels.
static std::optional<Shape> getInputShape(Node &node, int64_t rank) {
  std::optional<Shape> shape = node.shape(0);
  if (!shape || !hasStaticFilter(node, rank) || !node.hasRank(2, rank))
    return std::nullopt;
  int64_t channelAxis = getChannelAxis(node, rank);
  if (std::ssize(*shape) == rank) {
    std::rotate(shape->begin() + channelAxis, shape->begin() + channelAxis + 1, shape->end());
  } else if (std::ssize(*shape) == rank - 2) {
    shape->insert(shape->begin(), node.input(2).size(0));
    shape->push_back(node.input(1).size(-2));
  } else {
    (void)node.fail("input_sizes must have {0} or {1} elements", rank, rank - 2);
    return std::nullopt;
  }
  return shape;
}

template <int64_t rank>
static Results lowerConvBackpropInput(Node &node) {
  std::optional<Shape> shape = getInputShape(node, rank);
  if (!shape)
    return {};
  int64_t channelAxis = getChannelAxis(node, rank);
  Tensor filter = node.input(1);
  int64_t depth = filter.size(-2).getStatic();
  int64_t groups = std::max<int64_t>(shape->back().getKnown().value_or(depth) / depth, 1);
  shape->back() = node.emit.requireEqual(shape->back(), groups * depth,
                                         "the result's channels and a multiple of the filter's");
  if (filter.size(-1).getStatic() % groups != 0)
    return node.fail("the filter's outputs do not divide into {0} groups", groups);
  Tensor dx = convolveBack(node, *shape, filter, node.input(2).moveAxis(channelAxis, rank - 1), groups);
  return dx ? dx.moveAxis(rank - 1, channelAxis) : Results();
}

static Results lowerDepthwiseBackpropInput(Node &node) {
  std::optional<Shape> shape = getInputShape(node, 4);
  if (!shape)
    return {};
  int64_t channelAxis = getChannelAxis(node, 4);
  Tensor filter = node.input(1);
  Size inputs =
      node.emit.requireEqual(shape->back(), filter.size(2), "the channels of the input and the filter");
  Size channels = shape->back() = filter.size(2) * filter.size(3);
  Tensor dx = convolveBack(node, *shape, filter.reshape({filter.size(0), filter.size(1), 1, channels}),
                           node.input(2).moveAxis(channelAxis, 3), channels.getStatic());
  if (!dx)
    return {};
  return dx.reshape({dx.size(0), dx.size(1), dx.size(2), inputs, filter.size(3)})
      .reduce(Function::Add, 4)
      .moveAxis(3, channelAxis);
}

namespace {
/// What the gradient of a filter is made from, with the channels last.
struct FilterGradient {
  Axes shape;
  Tensor x;
  Tensor dy;
  Window window;
};
} // namespace

static std::optional<FilterGradient> readFilterGradient(Node &node, int64_t rank, bool isDepthwise) {
  std::optional<Axes> shape = node.constants(1, rank);
  if (!shape || !node.hasRank(0, rank) || !node.hasRank(2, rank))
    return std::nullopt;
  if (llvm::any_of(*shape, [](int64_t size) { return size <= 0 || size > INT32_MAX; })) {
    (void)node.fail("the sizes of the filter must be positive");
    return std::nullopt;
  }
  int64_t channelAxis = getChannelAxis(node, rank);
  Tensor x = node.input(0).moveAxis(channelAxis, rank - 1);
  std::optional<Window> window = placeFilter(node, x.shape(), *shape);
  if (!window)
    return std::nullopt;
  window->outputs.back() = shape->back() * (isDepthwise ? (*shape)[2] : 1);
  Tensor dy = node.input(2)
                  .moveAxis(channelAxis, rank - 1)
                  .withShape(window->outputs, "the sizes of out_backprop and of the convolution's result");
  return FilterGradient{*shape, x, dy, *window};
}

template <int64_t rank>
static Results lowerConvBackpropFilter(Node &node) {
  std::optional<FilterGradient> parts = readFilterGradient(node, rank, /*isDepthwise=*/false);
  if (!parts)
    return {};
  auto [shape, x, dy, forward] = *parts;
  int64_t depth = shape[rank - 2];
  int64_t groups = std::max<int64_t>(x.size(-1).getKnown().value_or(depth) / depth, 1);
  if (shape.back() % groups != 0)
    return node.fail("the filter's outputs do not divide into {0} groups", groups);
  x = x.withSize(-1, groups * depth, "the input's channels and a multiple of the filter's");
  return getFilterGradient(Shape(forward.taps.begin() + 1, forward.taps.end() - 1), x, dy, forward, groups);
}

static Results lowerDepthwiseBackpropFilter(Node &node) {
  std::optional<FilterGradient> parts = readFilterGradient(node, 4, /*isDepthwise=*/true);
  if (!parts)
    return {};
  auto [shape, x, dy, window] = *parts;
  return getDepthwiseFilterGradient(repeatChannels(x, shape[2], shape[3]), dy, window)
      .reshape(Shape(ArrayRef(shape)));
}

ArrayRef<Lowering> getConvolutionOps() {
  using enum Inputs;
  static constexpr llvm::StringLiteral kNote = "The filter's shape must be static";
  static constexpr llvm::StringLiteral kGroupedNote =
      "The filter's shape must be static, and with groups so must the input's channels";
  static constexpr Lowering kOps[] = {
      {"Conv2D", lowerConv<4>, Widened, kGroupedNote},
      {"Conv2DBackpropFilter", lowerConvBackpropFilter<4>, Widened, kGroupedNote},
      {"Conv2DBackpropInput", lowerConvBackpropInput<4>, Widened, kGroupedNote},
      {"Conv3D", lowerConv<5>, Widened, kGroupedNote},
      {"Conv3DBackpropFilterV2", lowerConvBackpropFilter<5>, Widened, kGroupedNote},
      {"Conv3DBackpropInputV2", lowerConvBackpropInput<5>, Widened, kGroupedNote},
      {"DepthwiseConv2dNative", lowerDepthwiseConv, Widened, kNote},
      {"DepthwiseConv2dNativeBackpropFilter", lowerDepthwiseBackpropFilter, Widened, kNote},
      {"DepthwiseConv2dNativeBackpropInput", lowerDepthwiseBackpropInput, Widened, kNote},
  };
  return kOps;
}

} // namespace sluice::lower
