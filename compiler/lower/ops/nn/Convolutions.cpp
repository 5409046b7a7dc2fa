// Convolutions and their gradients.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/nn/Windows.h"

using namespace mlir;

namespace sluice::lower {

static std::optional<Window> placeFilter(Node &node, ArrayRef<Size> input, ArrayRef<int64_t> filter) {
  return placeFilter(node.emit, input, Shape(filter), readWindowOptions(node));
}

template <int64_t rank>
static Results lowerConv(Node &node) {
  if (!node.hasRank(0, rank) || !node.hasRank(1, rank))
    return {};
  return convolution(node.input(0), node.input(1), readWindowOptions(node));
}

static Results lowerConvOfAnyRank(Node &node) {
  Tensor x = node.input(0);
  int64_t batchRank = node.integer("batch_dims");
  if (batchRank < 0 || !node.hasRankAtLeast(1, 3) || !node.hasRank(0, batchRank + node.input(1).rank() - 1))
    return node.fail("batch_dims must not be negative");
  Shape shape = x.shape();
  ArrayRef<Size> batch = ArrayRef(shape).take_front(batchRank);
  WindowOptions options = readWindowOptions(node);
  options.hasChannelsFirst = node.text("data_format") == "CHANNELS_FIRST";
  if (options.dilations && options.dilations->empty())
    options.dilations.reset();
  Tensor y = convolution(x.reshape(join(product(batch), ArrayRef(shape).drop_front(batchRank))),
                         node.input(1), options);
  return y ? y.reshape(join(batch, ArrayRef(y.shape()).drop_front())) : Results();
}

static Results lowerDepthwiseConv(Node &node) {
  if (!node.hasRank(0, 4) || !node.hasRank(1, 4))
    return {};
  return depthwiseConvolution(node.input(0), node.input(1), readWindowOptions(node));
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
  if (!shape || !node.hasRank(1, rank) || !isStaticFilter(node.input(1)) || !node.hasRank(2, rank))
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

ArrayRef<OpRecord> getConvolutionOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kNote = "The filter's shape must be static";
  static constexpr llvm::StringLiteral kGroupedNote =
      "The filter's shape must be static, and with groups so must the input's channels";
  static constexpr llvm::StringLiteral kSlowNote =
      "It is slower if its groups, or the filter's outputs, are known only at run time";
  static constexpr OpRecord kOps[] = {
      {"Conv", lowerConvOfAnyRank, Widened | KeepsRank | Heavy, kSlowNote},
      {"Conv2D", lowerConv<4>, Widened | ofRank(4) | Heavy, kSlowNote},
      {"Conv2DBackpropFilter", lowerConvBackpropFilter<4>, Widened | Heavy, kGroupedNote},
      {"Conv2DBackpropInput", lowerConvBackpropInput<4>, Widened | Heavy, kGroupedNote},
      {"Conv3D", lowerConv<5>, Widened | ofRank(5) | Heavy, kSlowNote},
      {"Conv3DBackpropFilterV2", lowerConvBackpropFilter<5>, Widened | Heavy, kGroupedNote},
      {"Conv3DBackpropInputV2", lowerConvBackpropInput<5>, Widened | Heavy, kGroupedNote},
      {"DepthwiseConv2dNative", lowerDepthwiseConv, Widened | ofRank(4) | Heavy, kSlowNote},
      {"DepthwiseConv2dNativeBackpropFilter", lowerDepthwiseBackpropFilter, Widened | Heavy, kNote},
      {"DepthwiseConv2dNativeBackpropInput", lowerDepthwiseBackpropInput, Widened | Heavy, kNote},
  };
  return kOps;
}

} // namespace sluice::lower
