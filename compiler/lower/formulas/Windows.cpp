#include "compiler/lower/formulas/Windows.h"
#include "compiler/prim/builder/Rewriting.h"
#include "dialects/prim/Functions.h"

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

static std::optional<Window> placeTaps(Emitter &emit, ArrayRef<Size> shape, ArrayRef<Size> tapCounts,
                                       const WindowOptions &options) {
  int64_t rank = std::ssize(shape);
  // A dynamic number is not recorded in the window.
  Axes taps = llvm::map_to_vector<6>(tapCounts, [](Size count) { return count.getKnown().value_or(1); });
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
    Size span = (tapCounts[axis] - 1) * window.dilations[axis] + 1;
    if (options.padding == WindowOptions::Padding::Same) {
      window.outputs.push_back(ceilDiv(size, stride));
      Size missing = span == 1 ? 0 : maximum((window.outputs.back() - 1) * stride + span - size, 0);
      window.lows.push_back(floorDiv(missing, 2));
      window.isPadded |= missing != 0;
      continue;
    }
    // TensorFlow's division truncates, so an input that is a little too small gives an empty result.
    Size reach = size + (lows[axis] + highs[axis] + stride) - span;
    emit.require(reach > -stride, "a window of {} does not fit in an axis of size {}", {span, size});
    if (stride == 1)
      SizeAlgebra::assumeNonNegative(reach);
    window.outputs.push_back(floorDiv(maximum(reach, 0), stride));
    window.lows.push_back(lows[axis]);
    window.isPadded |= lows[axis] + highs[axis] > 0;
  }
  return window;
}

std::optional<Window> placeWindow(Emitter &emit, ArrayRef<Size> shape, ArrayRef<int64_t> taps,
                                  const WindowOptions &options) {
  return placeTaps(emit, shape, Shape(taps), options);
}

std::optional<Window> placeFilter(Emitter &emit, ArrayRef<Size> input, ArrayRef<Size> filter,
                                  const WindowOptions &options) {
  Shape taps(filter.drop_back(2));
  taps.insert(taps.begin(), 1);
  taps.push_back(1);
  std::optional<Window> window = placeTaps(emit, input, taps, options);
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

/// A product of each group's patches with its part of the filter, for the sizes that a convolution's kernel
/// has to know.
static Tensor convolveByProducts(Tensor x, Tensor filter, const Window &window, Size groups) {
  Emitter &emit = x.getEmitter();
  int64_t spatial = x.rank() - 2;
  Size taps = product(ArrayRef(filter.shape()).drop_back(2));
  for (int64_t axis = spatial; axis > 0; --axis) {
    Tensor starts = emit.iota(window.outputs[axis]) * emit.integer(window.strides[axis]) -
                    emit.integer(window.lows[axis]);
    x = x.gather(
        starts.insertAxis(1) + emit.iota(filter.size(axis - 1)) * emit.integer(window.dilations[axis]), axis);
  }
  // From [batch, (output, tap)..., channels] to [batch, outputs..., taps..., channels].
  for (int64_t axis = 2; axis <= spatial; ++axis)
    x = x.moveAxis(2 * axis - 1, axis);
  Shape shape = window.outputs;
  shape.back() = filter.size(-1);
  Size pixels = product(ArrayRef(shape).drop_back());
  Size depth = filter.size(-2);
  Size outputs = floorDiv(shape.back(), groups);
  Tensor patches =
      x.reshape({pixels, taps, groups, depth}).moveAxis(2, 0).reshape({groups, pixels, taps * depth});
  return matmul(patches, filter.reshape({taps * depth, groups, outputs}).moveAxis(1, 0))
      .moveAxis(0, 1)
      .reshape(shape);
}

Tensor convolveInGroups(Tensor x, Tensor filter, const Window &window, Size groups) {
  Emitter &emit = x.getEmitter();
  if (!prim::accepts(prim::Function::Add, x.element()) && !isa<ComplexType>(x.element()))
    (void)emit.fail("the filter must hold numbers");
  emit.require(groups > 0 && filter.count() > 0, "the filter and the input's channels must not be empty");
  x = x.withSize(-1, groups * filter.size(-2), "the input's channels and a multiple of the filter's");
  emit.require(isEqual(floorMod(filter.size(-1), groups), 0),
               "the filter's {} outputs do not divide into {} groups", {filter.size(-1), groups});
  if (emit.hasFailed())
    return {};
  bool hasKernel = groups.getKnown() && filter.size(-1).getKnown() && x.rank() > 2 &&
                   !isa<ComplexType>(x.element()) && (groups == 1 || filter.getType().hasStaticShape());
  return hasKernel ? convolve(x, filter, window, groups.getStatic())
                   : convolveByProducts(x, filter, window, groups);
}

Tensor convolution(Tensor x, Tensor filter, const WindowOptions &options) {
  Emitter &emit = x.getEmitter();
  int64_t last = x.rank() - 1;
  int64_t channelAxis = options.getChannelAxis(x.rank());
  x = x.moveAxis(channelAxis, last);
  std::optional<Window> window = placeFilter(x.getEmitter(), x.shape(), filter.shape(), options);
  if (!window)
    return {};
  Size groups = maximum(floorDiv(x.size(-1), filter.size(-2)), 1);
  Tensor y;
  if (groups.getKnown() || filter.size(-1) == 1) {
    y = convolveInGroups(x, filter, *window, groups.getKnown().value_or(1));
  } else {
    // Most likely there is one group, which has the fast kernel.
    Shape shape = window->outputs;
    shape.back() = filter.size(-1);
    y = chooseTensor(emit, isEqual(groups, 1), x.element(), shape,
                     [&](bool isOne) { return convolveInGroups(x, filter, *window, isOne ? 1 : groups); });
  }
  return y ? y.moveAxis(last, channelAxis) : y;
}

Tensor repeatChannels(Tensor x, Size inputs, Size multiplier) {
  return x.withSize(3, inputs, "the channels of the input and the filter")
      .insertAxis(4)
      .broadcastTo({x.size(0), x.size(1), x.size(2), inputs, multiplier})
      .reshape({x.size(0), x.size(1), x.size(2), inputs * multiplier});
}

Tensor depthwiseConvolution(Tensor x, Tensor filter, const WindowOptions &options) {
  int64_t channelAxis = options.getChannelAxis(4);
  x = repeatChannels(x.moveAxis(channelAxis, 3), filter.size(2), filter.size(3));
  filter = filter.reshape({filter.size(0), filter.size(1), 1, x.size(3)});
  std::optional<Window> window = placeFilter(x.getEmitter(), x.shape(), filter.shape(), options);
  Tensor y = window ? convolveInGroups(x, filter, *window, x.size(3)) : Tensor();
  return y ? y.moveAxis(3, channelAxis) : y;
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
