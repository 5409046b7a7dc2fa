// Pools and their gradients.
#include "compiler/lower/OpTable.h"
#include "compiler/lower/ops/Windows.h"

using namespace mlir;

namespace sluice::lower {

/// The versions that end in V2 take as their last inputs what the others have as attributes.
static std::optional<Window> placePool(Node &node, ArrayRef<Size> shape) {
  bool asInputs = !node.has("ksize");
  size_t count = node.inputs().size();
  std::optional<Axes> taps = asInputs ? node.constants(count - 2) : node.integers("ksize");
  std::optional<Axes> strides = asInputs ? node.constants(count - 1) : node.integers("strides");
  int64_t rank = std::ssize(shape);
  if (!taps || !strides)
    return std::nullopt;
  return placeWindow(node, shape, toChannelsLast(node, *taps, rank), toChannelsLast(node, *strides, rank));
}

/// Padding does not count, so the divisor is a pool of ones.
static Tensor countTaps(Tensor one, Shape shape, Window window) {
  for (auto [size, output, taps] : llvm::zip_equal(shape, window.outputs, window.taps))
    if (taps == 1)
      size = output = 1;
  return pool(Function::Add, one.broadcastTo(shape), window);
}

static Tensor average(Tensor x, const Window &window) {
  return pool(Function::Add, x, window) / countTaps(x.scalar(1.0), x.shape(), window);
}

static Tensor largest(Tensor x, const Window &window) { return pool(Function::Max, x, window); }

template <Tensor (*combine)(Tensor, const Window &), int64_t rank>
static Results lowerPool(Node &node) {
  if (!node.hasRank(0, rank))
    return {};
  int64_t channelAxis = getChannelAxis(node, rank);
  Tensor x = node.input(0).moveAxis(channelAxis, rank - 1);
  std::optional<Window> window = placePool(node, x.shape());
  return window ? combine(x, *window).moveAxis(rank - 1, channelAxis) : Results();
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
  return flattenPixels(dy / countTaps(dy.scalar(1.0), *shape, *window))
      .gather(findCoveringPixels(node.emit, *window, *shape), 1)
      .reduce(Function::Add, 2)
      .reshape(*shape)
      .moveAxis(rank - 1, channelAxis);
}

/// Each window's gradient goes to the first of its largest elements. Every pixel collects from the windows
/// that hold it, so no two threads write one element.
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
  // This is the forward pool again, which CSE finds. The recorded one might not be the largest of this input.
  Tensor best = flattenPixels(largest(x, *window)).insertAxis(2);
  Tensor tapped = findTappedPixels(node.emit, *window, x.shape());
  Tensor candidates = flattenPixels(x).gather(tapped, 1);
  Tensor wins = ((candidates == best) | (best != best)) & (tapped.insertAxis(2) >= 0);
  Tensor winners = where(wins, tapped.insertAxis(2), INT32_MAX).reduce(Function::Min, 2);

  Tensor covering = findCoveringPixels(node.emit, *window, x.shape());
  Tensor pixels = node.emit.iota(covering.size(0)).to(winners.element()).alongAxis(1, 4);
  return where(winners.gather(covering, 1) == pixels, flattenPixels(dy).gather(covering, 1), 0)
      .reduce(Function::Add, 2)
      .reshape(x.shape())
      .moveAxis(rank - 1, channelAxis);
}

ArrayRef<Lowering> getPoolOps() {
  using enum Inputs;
  static constexpr Lowering kOps[] = {
      {"AvgPool", lowerPool<average, 4>, Widened},     {"AvgPool3D", lowerPool<average, 5>, Widened},
      {"AvgPool3DGrad", lowerAvgPoolGrad<5>, Widened}, {"AvgPoolGrad", lowerAvgPoolGrad<4>, Widened},
      {"MaxPool", lowerPool<largest, 4>, Widened},     {"MaxPool3D", lowerPool<largest, 5>, Widened},
      {"MaxPool3DGrad", lowerMaxPoolGrad<5>, Widened}, {"MaxPoolGrad", lowerMaxPoolGrad<4>, Widened},
      {"MaxPoolGradV2", lowerMaxPoolGrad<4>, Widened}, {"MaxPoolV2", lowerPool<largest, 4>, Widened},
  };
  return kOps;
}

} // namespace sluice::lower
