// Ops that look at each element of a sliding window by itself.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Derivatives.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/nn/Windows.h"

using namespace mlir;

namespace sluice::lower {

/// `rates` dilate the taps. The window may not span the batch or the channels.
static std::optional<Window> placePatches(Node &node, int64_t rank, ArrayRef<int64_t> taps) {
  Axes strides = node.integers("strides");
  Axes rates = node.has("rates") ? node.integers("rates") : Axes(rank, 1);
  if (!node.hasRank(0, rank))
    return std::nullopt;
  for (ArrayRef<int64_t> list : {taps, ArrayRef(strides), ArrayRef(rates)}) {
    auto isValid = [](int64_t item) { return item > 0 && item <= INT16_MAX; };
    if (std::ssize(list) != rank || list.front() != 1 || list.back() != 1 || !llvm::all_of(list, isValid)) {
      (void)node.fail(
          "its sizes, strides and rates must be {0} positive numbers, of which the first and last are 1",
          rank);
      return std::nullopt;
    }
  }
  Axes spans;
  for (auto [count, rate] : llvm::zip_equal(taps, rates))
    spans.push_back((count - 1) * rate + 1);
  WindowOptions options = readWindowOptions(node);
  options.strides = Axes(strides);
  std::optional<Window> window = placeWindow(node.emit, node.input(0).shape(), spans, options);
  if (window) {
    window->taps = Axes(taps);
    window->dilations = rates;
  }
  return window;
}

template <int64_t rank>
static Results lowerExtractPatches(Node &node) {
  std::optional<Window> window = placePatches(node, rank, node.integers("ksizes"));
  if (!window)
    return {};
  Tensor x = node.input(0);
  Shape shape = window->outputs;
  shape.back() = shape.back() * llvm::product_of(window->taps);
  return flattenPixels(x).gather(findTappedPixels(node.emit, *window, x.shape()), 1).reshape(shape);
}

/// The first of the largest sums is picked out, so that it alone gets the gradient. Empty after an error.
static Tensors dilate(Node &node, Tensor x, Tensor filter) {
  if (!node.hasRank(1, 3) || !filter.getType().hasStaticShape()) {
    (void)node.fail("the filter's shape must be known at compile time");
    return {};
  }
  ArrayRef<int64_t> sizes = filter.getType().getShape();
  std::optional<Window> window = placePatches(node, 4, {1, sizes[0], sizes[1], 1});
  if (!window)
    return {};
  x = x.withSize(3, sizes[2], "the channels of the input and the filter");
  Tensor tapped = findTappedPixels(node.emit, *window, x.shape());
  Tensor sums = flattenPixels(x).gather(tapped, 1) + filter.reshape({sizes[0] * sizes[1], sizes[2]});
  window->outputs.back() = sizes[2];
  Tensor lowest = getLowest(node).to(x.element());
  return {takeFirstLargest(where((tapped.insertAxis(2) >= 0) & (sums > lowest), sums, lowest), 2)
              .reshape(window->outputs)};
}

static Results lowerDilation(Node &node) { return dilate(node, node.input(0), node.input(1)); }

/// By input 0 or 1. Integers go as float64, since only floats have gradients.
template <size_t input>
static Results lowerDilationGradient(Node &node) {
  Type real = node.input(0).isReal() ? node.input(0).element() : node.emit.builder.getF64Type();
  Tensors gradients = pullBack({node.input(0).to(real), node.input(1).to(real)}, node.input(2),
                               [&](ArrayRef<Tensor> xs) { return dilate(node, xs[0], xs[1]); });
  return gradients.empty() ? Results() : gradients[input].to(node.outputType());
}

/// What `include_batch_in_index` adds to the positions in each image.
static Tensor getImageStarts(Node &node, bool adds) {
  Tensor x = node.input(0);
  Size length = adds ? product(ArrayRef(x.shape()).drop_front()) : 0;
  return (node.emit.iota(x.size(0)) * node.emit.integer(length)).alongAxis(0, 4);
}

static Results lowerMaxPoolWithArgmax(Node &node) {
  std::optional<Window> window = placePatches(node, 4, node.integers("ksize"));
  if (!window)
    return {};
  Tensor x = node.input(0);
  Tensor pixels = findLargestPixels(x, *window).toIndex();
  Tensor positions =
      (pixels * node.emit.integer(x.size(3)) + node.emit.iota(x.size(3))).reshape(window->outputs);
  return {x.reshape(x.count()).gather(positions + getImageStarts(node, /*adds=*/true), 0),
          (positions + getImageStarts(node, node.flag("include_batch_in_index"))).to(node.outputType(1))};
}

static Results lowerMaxPoolGradWithArgmax(Node &node) {
  std::optional<Window> window = placePatches(node, 4, node.integers("ksize"));
  if (!window || !node.hasRank(1, 4) || !node.hasRank(2, 4))
    return {};
  Tensor x = node.input(0);
  const char *what = "the sizes of the gradient, the positions and the pool's result";
  Tensor positions = node.input(2).withShape(window->outputs, what).toIndex() +
                     getImageStarts(node, !node.flag("include_batch_in_index"));
  return x.scalar(0.0)
      .broadcastTo(x.count())
      .scatter(Function::Add, checkIndices(positions, x.count()),
               node.input(1).withShape(window->outputs, what))
      .reshape(x.shape());
}

static Results lowerLrnGradient(Node &node) {
  int64_t radius = node.integer("depth_radius");
  if (!node.hasRank(0, 4) || !node.hasRank(1, 4) || !node.hasRank(2, 4) || radius < 0 || radius > INT16_MAX)
    return node.fail("depth_radius is out of range");
  Tensor dy = node.input(0);
  Tensor x = node.input(1).withShape(dy.shape(), "the sizes of the gradient and the input");
  Tensor y = node.input(2).withShape(dy.shape(), "the sizes of the gradient and the output");
  Window window{.taps = {1, 1, 1, 2 * radius + 1},
                .strides = Axes(4, 1),
                .dilations = Axes(4, 1),
                .lows = {0, 0, 0, radius},
                .outputs = x.shape()};
  double alpha = node.real("alpha");
  double beta = node.real("beta");
  Tensor base = node.real("bias") + alpha * pool(Function::Add, x * x, window);
  return dy * exp(-beta * log(base)) - 2 * alpha * beta * x * pool(Function::Add, dy * y / base, window);
}

ArrayRef<OpRecord> getPatchOps() {
  using enum Trait;
  static constexpr StringLiteral kNote = "The filter's shape must be known at compile time";
  static constexpr OpRecord kOps[] = {
      {"Dilation2D", lowerDilation, {}, kNote},
      {"Dilation2DBackpropFilter", lowerDilationGradient<1>, Widened, kNote},
      {"Dilation2DBackpropInput", lowerDilationGradient<0>, Widened, kNote},
      {"ExtractImagePatches", lowerExtractPatches<4>},
      {"ExtractVolumePatches", lowerExtractPatches<5>},
      {"LRNGrad", lowerLrnGradient, Widened},
      {"MaxPoolGradWithArgmax", lowerMaxPoolGradWithArgmax, Widened | Heavy},
      {"MaxPoolWithArgmax", lowerMaxPoolWithArgmax, Widened | Heavy},
  };
  return kOps;
}

} // namespace sluice::lower
