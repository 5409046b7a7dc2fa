// Convolutions and pools.
#include "compiler/lower/OpTable.h"
#include "compiler/lower/Windows.h"

using namespace mlir;

namespace sluice::lower {

template <typename List>
static auto getSpatial(const List &list) {
  return ArrayRef(list).drop_front().drop_back();
}

static bool hasStaticFilter(Node &node, int64_t rank) {
  if (!node.hasRank(1, rank))
    return false;
  RankedTensorType type = node.input(1).getType();
  if (type.hasStaticShape() && type.getNumElements() > 0 && !type.getElementType().isInteger(1))
    return true;
  return succeeded(node.fail("the filter must hold numbers, and have a shape that is known at compile time"));
}

static std::optional<Window> placeFilter(Node &node, ArrayRef<Size> input, Tensor filter) {
  Axes taps(filter.getType().getShape().drop_back(2));
  taps.insert(taps.begin(), 1);
  taps.push_back(1);
  Axes strides = toChannelsLast(node, node.integers("strides"), filter.rank());
  std::optional<Window> window = placeWindow(node, input, taps, strides);
  if (!window || (window->outputs.front() == input.front() && window->outputs.back() == input.back() &&
                  strides.front() == 1 && strides.back() == 1))
    return window;
  (void)node.fail("it cannot stride over or pad the batch or the channels");
  return std::nullopt;
}

static Tensor convolve(Tensor x, Tensor filter, const Window &window, int64_t groups) {
  Emitter &emit = x.getEmitter();
  Shape shape = window.outputs;
  shape.back() = filter.size(-1);
  return emit.create<prim::ConvOp>(
      x.element(), shape, x.getValue(), filter.getValue(),
      emit.materialize(window.isPadded ? getSpatial(window.lows) : ArrayRef<Size>()),
      getSpatial(window.strides), getSpatial(window.dilations), groups);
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
  std::optional<Window> window = placeFilter(node, x.shape(), filter);
  return window ? convolve(x, filter, *window, groups).moveAxis(rank - 1, channelAxis) : Results();
}

/// Repeating each channel turns a multiplier into more channels, each with a filter of its own.
static Results lowerDepthwiseConv(Node &node) {
  if (!node.hasRank(0, 4) || !hasStaticFilter(node, 4))
    return {};
  int64_t channelAxis = getChannelAxis(node, 4);
  Tensor filter = node.input(1);
  Tensor x = node.input(0)
                 .moveAxis(channelAxis, 3)
                 .withSize(3, filter.size(2), "the channels of the input and the filter");
  Size channels = filter.size(2) * filter.size(3);
  x = x.insertAxis(4)
          .broadcastTo({x.size(0), x.size(1), x.size(2), filter.size(2), filter.size(3)})
          .reshape({x.size(0), x.size(1), x.size(2), channels});
  filter = filter.reshape({filter.size(0), filter.size(1), 1, channels});
  std::optional<Window> window = placeFilter(node, x.shape(), filter);
  return window ? convolve(x, filter, *window, channels.getStatic()).moveAxis(3, channelAxis) : Results();
}

/// From [taps..., in, groups * out] to [reversed taps..., out, groups * in].
static Tensor flipFilter(Tensor filter, int64_t groups) {
  int64_t spatial = filter.rank() - 2;
  for (int64_t axis = 0; axis < spatial; ++axis)
    filter = filter.reverse(axis);
  Size in = filter.size(-2);
  Size out = floorDiv(filter.size(-1), groups);
  Shape flipped = filter.shape();
  Size taps = product(ArrayRef(flipped).take_front(spatial));
  flipped[spatial] = out;
  flipped[spatial + 1] = in * groups;
  return filter.reshape({taps, in, groups, out}).transpose({0, 3, 2, 1}).reshape(flipped);
}

/// The transposed convolution: spread the input out by the strides, then convolve with the flipped filter.
template <int64_t rank>
static Results lowerConvBackpropInput(Node &node) {
  std::optional<Shape> shape = node.shape(0);
  if (!shape || !hasStaticFilter(node, rank) || !node.hasRank(2, rank))
    return {};
  int64_t channelAxis = getChannelAxis(node, rank);
  Tensor filter = node.input(1);
  Tensor x = node.input(2).moveAxis(channelAxis, rank - 1);
  if (std::ssize(*shape) == rank) {
    std::rotate(shape->begin() + channelAxis, shape->begin() + channelAxis + 1, shape->end());
  } else if (std::ssize(*shape) == rank - 2) {
    shape->insert(shape->begin(), x.size(0));
    shape->push_back(filter.size(-2));
  } else {
    return node.fail("input_sizes must have {0} or {1} elements", rank, rank - 2);
  }
  int64_t depth = filter.size(-2).getStatic();
  int64_t groups = std::max<int64_t>(shape->back().getKnown().value_or(depth) / depth, 1);
  shape->back() = node.emit.requireEqual(shape->back(), groups * depth,
                                         "the result's channels and a multiple of the filter's");
  std::optional<Window> forward = placeFilter(node, *shape, filter);
  if (!forward || filter.size(-1).getStatic() % groups != 0)
    return node.fail("the filter's outputs do not divide into {0} groups", groups);
  forward->outputs.back() = filter.size(-1);
  x = x.withShape(forward->outputs, "the sizes of out_backprop and of the convolution's result");

  Shape lows;
  Shape spread = x.shape();
  for (int64_t axis = 0; axis < rank; ++axis) {
    int64_t reach = (forward->taps[axis] - 1) * forward->dilations[axis];
    lows.push_back(reach - forward->lows[axis]);
    if (axis > 0 && axis < rank - 1)
      spread[axis] = (*shape)[axis] + reach;
  }
  Window backward{.strides = Axes(rank, 1), .dilations = forward->dilations, .outputs = *shape};
  return convolve(x.pad(x.scalar(0.0), lows, spread, forward->strides), flipFilter(filter, groups), backward,
                  groups)
      .moveAxis(rank - 1, channelAxis);
}

/// Padding does not count, so the divisor is a pool of ones.
static Tensor average(Tensor x, const Window &window) {
  Shape ones = x.shape();
  Window counting = window;
  for (auto [size, output, taps] : llvm::zip_equal(ones, counting.outputs, window.taps))
    if (taps == 1)
      size = output = 1;
  return pool(Function::Add, x, window) / pool(Function::Add, x.scalar(1.0).broadcastTo(ones), counting);
}

static Tensor largest(Tensor x, const Window &window) { return pool(Function::Max, x, window); }

/// MaxPoolV2 takes as inputs what the others have as attributes.
template <Tensor (*combine)(Tensor, const Window &), int64_t rank>
static Results lowerPool(Node &node) {
  bool asInputs = node.inputs().size() == 3;
  std::optional<Axes> taps = asInputs ? node.constants(1) : node.integers("ksize");
  std::optional<Axes> strides = asInputs ? node.constants(2) : node.integers("strides");
  if (!taps || !strides || !node.hasRank(0, rank))
    return {};
  int64_t channelAxis = getChannelAxis(node, rank);
  Tensor x = node.input(0).moveAxis(channelAxis, rank - 1);
  std::optional<Window> window =
      placeWindow(node, x.shape(), toChannelsLast(node, *taps, rank), toChannelsLast(node, *strides, rank));
  return window ? combine(x, *window).moveAxis(rank - 1, channelAxis) : Results();
}

ArrayRef<Lowering> getConvolutionOps() {
  using enum Inputs;
  static constexpr Lowering kOps[] = {
      {"AvgPool", lowerPool<average, 4>, Widened},
      {"AvgPool3D", lowerPool<average, 5>, Widened},
      {"Conv2D", lowerConv<4>, Widened},
      {"Conv2DBackpropInput", lowerConvBackpropInput<4>, Widened},
      {"Conv3D", lowerConv<5>, Widened},
      {"Conv3DBackpropInputV2", lowerConvBackpropInput<5>, Widened},
      {"DepthwiseConv2dNative", lowerDepthwiseConv, Widened},
      {"MaxPool", lowerPool<largest, 4>, Widened},
      {"MaxPool3D", lowerPool<largest, 5>, Widened},
      {"MaxPoolV2", lowerPool<largest, 4>, Widened},
  };
  return kOps;
}

} // namespace sluice::lower
