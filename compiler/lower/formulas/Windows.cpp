#include "compiler/lower/formulas/Windows.h"

using namespace mlir;

namespace sluice::lower {

Axes toChannelsLast(Emitter &emit, const WindowOptions &options, ArrayRef<int64_t> list, int64_t rank) {
  if (std::ssize(list) != rank) {
    (void)emit.fail("its strides, dilations, window sizes and paddings must have {0} axes", rank);
    return {};
  }
  Axes moved(list);
  auto *channels = moved.begin() + options.getChannelAxis(rank);
  std::rotate(channels, channels + 1, moved.end());
  return moved;
}

std::optional<Window> placeWindow(Emitter &emit, ArrayRef<Size> shape, ArrayRef<int64_t> taps,
                                  const WindowOptions &options) {
  int64_t rank = std::ssize(shape);
  auto reorder = [&](ArrayRef<int64_t> list) { return toChannelsLast(emit, options, list, rank); };
  Axes strides = reorder(options.strides);
  Window window{.taps = Axes(taps),
                .strides = strides,
                .dilations = reorder(options.dilations.value_or(Axes(rank, 1)))};
  bool isExplicit = options.padding == WindowOptions::Padding::Explicit;
  Axes lows = isExplicit ? reorder(options.paddingsBefore) : Axes(rank, 0);
  Axes highs = isExplicit ? reorder(options.paddingsAfter) : Axes(rank, 0);
  auto areFrom = [](int64_t least, ArrayRef<int64_t> list) {
    return llvm::all_of(list, [&](int64_t item) { return least <= item && item <= INT32_MAX; });
  };
  if (!areFrom(1, taps) || !areFrom(1, strides) || !areFrom(1, window.dilations) || !areFrom(0, lows) ||
      !areFrom(0, highs))
    (void)emit.fail(
        "its strides, dilations and window sizes must be positive, and its paddings not negative");
  if (emit.hasFailed())
    return std::nullopt;

  for (auto [axis, size] : llvm::enumerate(shape)) {
    int64_t stride = strides[axis];
    int64_t span = (taps[axis] - 1) * window.dilations[axis] + 1;
    if (options.padding == WindowOptions::Padding::Same) {
      window.outputs.push_back(ceilDiv(size, stride));
      Size missing = span == 1 ? 0 : maximum((window.outputs.back() - 1) * stride + span - size, 0);
      window.lows.push_back(floorDiv(missing, 2));
      window.isPadded |= missing != 0;
      continue;
    }
    // TensorFlow's division truncates, so an input that is a little too small gives an empty result.
    Size reach = size + (lows[axis] + highs[axis] - span + stride);
    emit.require(reach > -stride, "a window of {} does not fit in an axis of size {}", {span, size});
    if (stride == 1)
      SizeAlgebra::assumeNonNegative(reach);
    window.outputs.push_back(floorDiv(maximum(reach, 0), stride));
    window.lows.push_back(lows[axis]);
    window.isPadded |= lows[axis] + highs[axis] > 0;
  }
  return window;
}

std::optional<Window> placeFilter(Emitter &emit, ArrayRef<Size> input, ArrayRef<int64_t> filter,
                                  const WindowOptions &options) {
  Axes taps(filter.drop_back(2));
  taps.insert(taps.begin(), 1);
  taps.push_back(1);
  std::optional<Window> window = placeWindow(emit, input, taps, options);
  if (!window || (window->outputs.front() == input.front() && window->outputs.back() == input.back() &&
                  window->strides.front() == 1 && window->strides.back() == 1))
    return window;
  (void)emit.fail("it cannot stride over or pad the batch or the channels");
  return std::nullopt;
}

bool isStaticFilter(Tensor filter) {
  RankedTensorType type = filter.getType();
  return (type.hasStaticShape() && type.getNumElements() > 0 && !type.getElementType().isInteger(1)) ||
         succeeded(filter.getEmitter().fail(
             "the filter must hold numbers, and have a shape that is known at compile time"));
}

Tensor convolution(Tensor x, Tensor filter, const WindowOptions &options) {
  if (!isStaticFilter(filter))
    return {};
  Emitter &emit = x.getEmitter();
  int64_t last = x.rank() - 1;
  int64_t channelAxis = options.getChannelAxis(x.rank());
  x = x.moveAxis(channelAxis, last);
  int64_t depth = filter.size(-2).getStatic();
  int64_t outputs = filter.size(-1).getStatic();
  // Channels that are unknown until run time are taken to be one group.
  int64_t groups = std::max<int64_t>(x.size(-1).getKnown().value_or(depth) / depth, 1);
  x = x.withSize(-1, groups * depth, "the input's channels and a multiple of the filter's");
  if (outputs % groups != 0)
    (void)emit.fail("the filter's {0} outputs do not divide into {1} groups", outputs, groups);
  std::optional<Window> window = placeFilter(emit, x.shape(), filter.getType().getShape(), options);
  return window ? convolve(x, filter, *window, groups).moveAxis(last, channelAxis) : Tensor();
}

Tensor repeatChannels(Tensor x, Size inputs, Size multiplier) {
  return x.withSize(3, inputs, "the channels of the input and the filter")
      .insertAxis(4)
      .broadcastTo({x.size(0), x.size(1), x.size(2), inputs, multiplier})
      .reshape({x.size(0), x.size(1), x.size(2), inputs * multiplier});
}

Tensor depthwiseConvolution(Tensor x, Tensor filter, const WindowOptions &options) {
  if (!isStaticFilter(filter))
    return {};
  int64_t channelAxis = options.getChannelAxis(4);
  x = repeatChannels(x.moveAxis(channelAxis, 3), filter.size(2), filter.size(3));
  Size channels = x.size(3);
  filter = filter.reshape({filter.size(0), filter.size(1), 1, channels});
  std::optional<Window> window = placeFilter(x.getEmitter(), x.shape(), filter.getType().getShape(), options);
  return window ? convolve(x, filter, *window, channels.getStatic()).moveAxis(3, channelAxis) : Tensor();
}

/// Padding does not count, so the divisor is a pool of ones.
Tensor countTaps(Tensor one, Shape shape, Window window) {
  for (auto [size, output, taps] : llvm::zip_equal(shape, window.outputs, window.taps))
    if (taps == 1)
      size = output = 1;
  return pool(Function::Add, one.broadcastTo(shape), window);
}

static Tensor slide(Tensor x, ArrayRef<int64_t> taps, const WindowOptions &options,
                    function_ref<Tensor(Tensor, const Window &)> combine) {
  Emitter &emit = x.getEmitter();
  int64_t last = x.rank() - 1;
  int64_t channelAxis = options.getChannelAxis(x.rank());
  x = x.moveAxis(channelAxis, last);
  std::optional<Window> window =
      placeWindow(emit, x.shape(), toChannelsLast(emit, options, taps, x.rank()), options);
  return window ? combine(x, *window).moveAxis(last, channelAxis) : Tensor();
}

Tensor averagePool(Tensor x, ArrayRef<int64_t> taps, const WindowOptions &options) {
  return slide(x, taps, options, [](Tensor input, const Window &window) {
    return pool(prim::Function::Add, input, window) / countTaps(input.scalar(1.0), input.shape(), window);
  });
}

Tensor maxPool(Tensor x, ArrayRef<int64_t> taps, const WindowOptions &options) {
  return slide(x, taps, options,
               [](Tensor input, const Window &window) { return pool(prim::Function::Max, input, window); });
}

} // namespace sluice::lower
