// Pools and their gradients.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/RunTimeAxes.h"
#include "compiler/lower/ops/nn/Windows.h"
#include "compiler/lower/ops/nn/Xla.h"

using namespace mlir;

namespace sluice::lower {

namespace {
struct Pool {
  Axes taps;
  WindowOptions options;
};
} // namespace

/// The versions that end in V2 take as their last inputs what the others have as attributes.
static Pool readPool(Node &node) {
  WindowOptions options = readWindowOptions(node);
  if (node.has("ksize"))
    return {node.integers("ksize"), options};
  size_t count = node.inputs().size();
  Axes taps = node.constants(count - 2).value_or(Axes());
  options.strides = node.constants(count - 1).value_or(Axes());
  return {taps, options};
}

static std::optional<Window> placePool(Node &node, ArrayRef<Size> shape) {
  auto [taps, options] = readPool(node);
  return placeWindow(node.emit, shape, toChannelsLast(node.emit, options, taps, std::ssize(shape)), options);
}

template <Tensor (*formula)(Tensor, ArrayRef<int64_t>, const WindowOptions &), int64_t rank>
static Results lowerPool(Node &node) {
  if (!node.hasRank(0, rank))
    return {};
  auto [taps, options] = readPool(node);
  return formula(node.input(0), taps, options);
}

/// Over an image, a window of nothing but -Inf and NaN gives the lowest finite number. Over the channels, and
/// under XLA, it gives -Inf.
static Results raiseToLowest(Node &node, Results pooled) {
  if (pooled.empty() || node.emit.hasFailed() || !pooled.front().isReal() || xla::compiles(node))
    return pooled;
  Tensor y = pooled.front();
  int64_t channelAxis = getChannelAxis(node, 4);
  Condition isOverImage = isEqual(y.size(channelAxis), node.input(0).size(channelAxis));
  Tensor lowest = where(node.emit.integer(select(isOverImage, 1, 0)) != 0, getLowest(node), -INFINITY);
  return withRule(Rule::Through, where(y > lowest, y, lowest), y);
}

static Results lowerMaxPool(Node &node) { return raiseToLowest(node, lowerPool<maxPool, 4>(node)); }

/// A window that is known only at run time is a gather along each axis.
static Results lowerMaxPoolV2(Node &node) {
  if (isConstant(node.input(1)) && isConstant(node.input(2)))
    return lowerMaxPool(node);
  std::optional<Shape> taps = node.sizes(1, 4);
  std::optional<Shape> strides = node.sizes(2, 4);
  if (!taps || !strides || !node.hasRank(0, 4))
    return {};
  Emitter &emit = node.emit;
  Tensor x = node.input(0);
  if (x.isReal())
    x = where(x > -INFINITY, x, -INFINITY); // A reduction would pass a NaN on.
  bool pads = node.text("padding") == "SAME";
  for (auto [axis, size, count, stride] : llvm::zip_equal(getAxisRange(0, 4), x.shape(), *taps, *strides)) {
    emit.require(count > 0 && stride > 0 && (pads || count <= size + stride),
                 "a window of {} with a stride of {} does not fit {} elements", {count, stride, size});
    Size outputs = floorDiv(pads ? size + stride - 1 : size - count + stride, stride);
    Size low = pads ? floorDiv(maximum((outputs - 1) * stride + count - size, 0), 2) : 0;
    Tensor starts = emit.iota(outputs) * emit.integer(stride) - emit.integer(low);
    // An element at the edge may count twice without changing the largest.
    Tensor places = min(max(starts.insertAxis(1) + emit.iota(count), 0), emit.integer(size - 1));
    x = x.gather(places, axis).reduce(Function::Max, axis + 1);
  }
  return raiseToLowest(node, x);
}

/// The gradient, which is input `index`, with the channels last. Null after an error.
static Tensor getGradient(Node &node, size_t index, const std::optional<Window> &window, int64_t rank) {
  if (!window || !node.hasRank(index, rank))
    return {};
  if (window->taps.front() * window->taps.back() * window->strides.front() * window->strides.back() != 1) {
    (void)node.fail("a pool over the batch or the channels has no gradient");
    return {};
  }
  return node.input(index)
      .moveAxis(getChannelAxis(node, rank), rank - 1)
      .withShape(window->outputs, "the sizes of the gradient and the pool's result");
}

template <int64_t rank>
static Results lowerAvgPoolGrad(Node &node) {
  std::optional<Shape> shape = node.sizes(0, rank);
  if (!shape)
    return {};
  for (Size &size : *shape)
    size = node.emit.requireNonNegative(size, "a size");
  int64_t channelAxis = getChannelAxis(node, rank);
  std::rotate(shape->begin() + channelAxis, shape->begin() + channelAxis + 1, shape->end());
  std::optional<Window> window = placePool(node, *shape);
  Tensor dy = getGradient(node, 1, window, rank);
  if (!dy)
    return {};
  return getSumPoolGradient(*shape, dy / countTaps(dy.scalar(1.0), *shape, *window), *window)
      .moveAxis(rank - 1, channelAxis);
}

/// In three dimensions, each element that is within a hair of a window's largest gets all of its gradient.
static Tensor giveToAllLargest(Tensor x, Tensor dy, const Window &window) {
  constexpr double kHair = 1e-5;
  Tensor covering = findCoveringPixels(x.getEmitter(), window, x.shape());
  Tensor best = flattenPixels(pool(Function::Max, x, window)).gather(covering, 1);
  return where(abs(flattenPixels(x).insertAxis(2) - best) < kHair, flattenPixels(dy).gather(covering, 1), 0)
      .reduce(Function::Add, 2)
      .reshape(x.shape());
}

/// The recorded result of the pool is not used, since it might not be the largest of this input.
template <int64_t rank>
static Results lowerMaxPoolGrad(Node &node) {
  if (!node.hasRank(0, rank))
    return {};
  int64_t channelAxis = getChannelAxis(node, rank);
  Tensor x = node.input(0).moveAxis(channelAxis, rank - 1);
  std::optional<Window> window = placePool(node, x.shape());
  Tensor dy = getGradient(node, 2, window, rank);
  if (!dy)
    return {};
  return (rank == 5 ? giveToAllLargest(x, dy, *window) : getMaxPoolGradient(x, dy, *window))
      .moveAxis(rank - 1, channelAxis);
}

/// Input 2 has the shape of the pool's input. Each window takes its element where the input is the largest.
template <int64_t rank>
static Results lowerMaxPoolGradGrad(Node &node) {
  if (!node.hasRank(0, rank) || !node.hasRank(2, rank))
    return {};
  int64_t channelAxis = getChannelAxis(node, rank);
  Tensor x = node.input(0).moveAxis(channelAxis, rank - 1);
  std::optional<Window> window = placePool(node, x.shape());
  if (!window || !getGradient(node, 1, window, rank))
    return {};
  Emitter &emit = node.emit;
  Tensor given = node.input(2)
                     .moveAxis(channelAxis, rank - 1)
                     .withShape(x.shape(), "the sizes of the input and the gradient");
  Tensor starts = (emit.iota(x.size(0)) * emit.integer(flattenPixels(x).size(1))).alongAxis(0, 3);
  Tensor positions =
      (starts + findLargestPixels(x, *window).toIndex()) * emit.integer(x.size(-1)) + emit.iota(x.size(-1));
  return given.reshape(x.count())
      .gather(positions, 0)
      .reshape(window->outputs)
      .moveAxis(rank - 1, channelAxis);
}

ArrayRef<OpRecord> getPoolOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kNote = "The window and the strides must be known at compile time";
  static constexpr OpRecord kOps[] = {
      {"AvgPool", lowerPool<averagePool, 4>, Widened | ofRank(4) | Heavy},
      {"AvgPool3D", lowerPool<averagePool, 5>, Widened | ofRank(5) | Heavy},
      {"AvgPool3DGrad", lowerAvgPoolGrad<5>, Widened | Heavy},
      {"AvgPoolGrad", lowerAvgPoolGrad<4>, Widened | Heavy},
      {"MaxPool", lowerMaxPool, Widened | ofRank(4) | Heavy},
      {"MaxPool3D", lowerPool<maxPool, 5>, Widened | ofRank(5) | Heavy},
      {"MaxPool3DGrad", lowerMaxPoolGrad<5>, Widened | Heavy},
      {"MaxPool3DGradGrad", lowerMaxPoolGradGrad<5>, Widened | Heavy},
      {"MaxPoolGrad", lowerMaxPoolGrad<4>, Widened | Heavy},
      {"MaxPoolGradGrad", lowerMaxPoolGradGrad<4>, Widened | Heavy},
      {"MaxPoolGradGradV2", lowerMaxPoolGradGrad<4>, Widened | Heavy, kNote},
      {"MaxPoolGradV2", lowerMaxPoolGrad<4>, Widened | Heavy, kNote},
      {"MaxPoolV2", lowerMaxPoolV2, Widened | Heavy, kNote},
  };
  return kOps;
}

} // namespace sluice::lower
