#include "compiler/lower/ops/Windows.h"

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

/// Extends a table of [pixels, choices] by one spatial axis, whose own table is `coordinates`.
static Tensor addAxis(Tensor table, Tensor coordinates, Size size) {
  Tensor outer = table.reshape({table.size(0), 1, table.size(1), 1});
  Tensor inner = coordinates.insertAxis(1);
  Tensor exists = (outer >= 0) & (inner >= 0) & (inner < inner.scalar(size));
  return where(exists, outer * outer.scalar(size) + inner, -1)
      .reshape({table.size(0) * coordinates.size(0), table.size(1) * coordinates.size(1)});
}

/// Positions in 32 bits fill as many lanes as floats do.
static Tensor narrow(Tensor table, Size pixels) {
  table.getEmitter().require(pixels < INT32_MAX, "an image of {} pixels is too large", pixels);
  return table.to(table.getEmitter().builder.getI32Type());
}

Tensor findTappedPixels(Emitter &emit, const Window &window, ArrayRef<Size> input) {
  Tensor table = emit.integer(0).reshape({1, 1});
  for (size_t axis = 1; axis + 1 < input.size(); ++axis) {
    Tensor starts = emit.iota(window.outputs[axis]) * emit.integer(window.strides[axis]) -
                    emit.integer(window.lows[axis]);
    table = addAxis(
        table, starts.insertAxis(1) + emit.iota(window.taps[axis]) * emit.integer(window.dilations[axis]),
        input[axis]);
  }
  return narrow(table, product(input.drop_front().drop_back()));
}

Tensor findCoveringPixels(Emitter &emit, const Window &window, ArrayRef<Size> input) {
  Tensor table = emit.integer(0).reshape({1, 1});
  for (size_t axis = 1; axis + 1 < input.size(); ++axis) {
    Tensor stride = emit.integer(window.strides[axis]);
    Tensor padded = (emit.iota(input[axis]) + emit.integer(window.lows[axis])).insertAxis(1);
    Tensor outputs =
        padded / stride - emit.iota(llvm::divideCeilSigned(window.taps[axis], window.strides[axis]));
    table = addAxis(table, where(padded - outputs * stride < emit.integer(window.taps[axis]), outputs, -1),
                    window.outputs[axis]);
  }
  return narrow(table, product(ArrayRef(window.outputs).drop_front().drop_back()));
}

Tensor flattenPixels(Tensor x) {
  return x.reshape({x.size(0), product(ArrayRef(x.shape()).drop_front().drop_back()), x.size(-1)});
}

Tensor pool(Function function, Tensor x, const Window &window) {
  Emitter &emit = x.getEmitter();
  if (!prim::accepts(function, x.element()))
    (void)emit.fail("it is not defined on bools");
  return emit.create<prim::PoolOp>(x.element(), window.outputs, function, x.getValue(), window.taps,
                                   emit.materialize(window.lows), window.strides, window.dilations);
}

} // namespace sluice::lower
