#include "compiler/lower/ops/nn/Windows.h"

#include "dialects/prim/Functions.h"

using namespace mlir;

namespace sluice::lower {

int64_t getChannelAxis(const Node &node, int64_t rank) {
  return node.has("data_format") && node.text("data_format").starts_with("NC") ? 1 : rank - 1;
}

Axes toChannelsLast(const Node &node, ArrayRef<int64_t> list, int64_t rank) {
  if (std::ssize(list) != rank) {
    (void)node.fail("its strides, dilations, window sizes and paddings must have {0} axes", rank);
    return {};
  }
  Axes moved(list);
  auto *channels = moved.begin() + getChannelAxis(node, rank);
  std::rotate(channels, channels + 1, moved.end());
  return moved;
}

/// Item 0 of each pair for the paddings before, item 1 for those after.
static Axes getExplicitPaddings(const Node &node, size_t item, int64_t rank) {
  Axes pairs = node.has("explicit_paddings") ? node.integers("explicit_paddings") : Axes();
  Axes paddings;
  for (size_t index = item; index < pairs.size(); index += 2)
    paddings.push_back(pairs[index]);
  return toChannelsLast(node, paddings, rank);
}

std::optional<Window> placeWindow(const Node &node, ArrayRef<Size> shape, ArrayRef<int64_t> taps,
                                  ArrayRef<int64_t> strides) {
  int64_t rank = std::ssize(shape);
  StringRef padding = node.text("padding");
  Window window{.taps = Axes(taps), .strides = Axes(strides), .dilations = Axes(rank, 1)};
  if (node.has("dilations"))
    window.dilations = toChannelsLast(node, node.integers("dilations"), rank);
  Axes lows = padding == "EXPLICIT" ? getExplicitPaddings(node, 0, rank) : Axes(rank, 0);
  Axes highs = padding == "EXPLICIT" ? getExplicitPaddings(node, 1, rank) : Axes(rank, 0);
  auto areFrom = [](int64_t least, ArrayRef<int64_t> list) {
    return llvm::all_of(list, [&](int64_t item) { return least <= item && item <= INT32_MAX; });
  };
  if (!areFrom(1, taps) || !areFrom(1, strides) || !areFrom(1, window.dilations) || !areFrom(0, lows) ||
      !areFrom(0, highs))
    (void)node.fail(
        "its strides, dilations and window sizes must be positive, and its paddings not negative");
  if (padding != "SAME" && padding != "VALID" && padding != "EXPLICIT")
    (void)node.fail("the padding '{0}' is unknown", padding);
  if (node.emit.hasFailed())
    return std::nullopt;

  for (auto [axis, size] : llvm::enumerate(shape)) {
    int64_t stride = strides[axis];
    int64_t span = (taps[axis] - 1) * window.dilations[axis] + 1;
    if (padding == "SAME") {
      window.outputs.push_back(ceilDiv(size, stride));
      Size missing = span == 1 ? 0 : maximum((window.outputs.back() - 1) * stride + span - size, 0);
      window.lows.push_back(floorDiv(missing, 2));
      window.isPadded |= missing != 0;
      continue;
    }
    // TensorFlow's division truncates, so an input that is a little too small gives an empty result.
    Size reach = size + (lows[axis] + highs[axis] - span + stride);
    node.emit.require(reach > -stride, "a window of {} does not fit in an axis of size {}", {span, size});
    if (stride == 1)
      SizeAlgebra::assumeNonNegative(reach);
    window.outputs.push_back(floorDiv(maximum(reach, 0), stride));
    window.lows.push_back(lows[axis]);
    window.isPadded |= lows[axis] + highs[axis] > 0;
  }
  return window;
}

Tensor getLowest(Node &node) {
  auto real = dyn_cast<FloatType>(node.outputType());
  TypedAttr lowest =
      real ? FloatAttr::get(real, APFloat::getLargest(real.getFloatSemantics(), /*Negative=*/true))
           : prim::getIdentity(Function::Max, node.outputType());
  return node.emit.scalar(lowest).to(node.input(0).element());
}

} // namespace sluice::lower
