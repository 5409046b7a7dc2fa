#include "compiler/prim/builder/Windows.h"

#include "dialects/prim/Functions.h"

using namespace mlir;
using sluice::prim::Function;

namespace sluice {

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

template <typename List>
static auto getSpatial(const List &list) {
  return ArrayRef(list).drop_front().drop_back();
}

Tensor convolve(Tensor x, Tensor filter, const Window &window, int64_t groups) {
  Emitter &emit = x.getEmitter();
  Shape shape = window.outputs;
  shape.back() = filter.size(-1);
  return emit.create<prim::ConvOp>(
      x.element(), shape, x.getValue(), filter.getValue(),
      emit.materialize(window.isPadded ? getSpatial(window.lows) : ArrayRef<Size>()),
      getSpatial(window.strides), getSpatial(window.dilations), groups);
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
Tensor getInputGradient(const Shape &input, Tensor filter, Tensor dy, const Window &forward, int64_t groups) {
  int64_t rank = dy.rank();
  Shape lows;
  Shape spread = dy.shape();
  for (int64_t axis = 0; axis < rank; ++axis) {
    bool isSpatial = axis > 0 && axis < rank - 1;
    Size reach = isSpatial ? (filter.size(axis - 1) - 1) * forward.dilations[axis] : 0;
    lows.push_back(reach - forward.lows[axis]);
    if (isSpatial)
      spread[axis] = input[axis] + reach;
  }
  Window backward{.strides = Axes(rank, 1), .dilations = forward.dilations, .outputs = input};
  return convolve(dy.pad(dy.scalar(0.0), lows, spread, forward.strides), flipFilter(filter, groups), backward,
                  groups);
}

/// A convolution again: each input channel is an image whose channels are the batch, and the gradient is the
/// filter. Strides and dilations change places.
Tensor getFilterGradient(ArrayRef<Size> taps, Tensor x, Tensor dy, const Window &forward, int64_t groups) {
  int64_t rank = x.rank();
  Size depth = floorDiv(x.size(-1), groups);
  Shape split = x.shape();
  split.back() = groups;
  split.push_back(depth);
  Shape images = x.shape();
  images.back() = groups * std::exchange(images.front(), depth);
  Window backward{.strides = forward.dilations,
                  .dilations = forward.strides,
                  .lows = forward.lows,
                  .outputs = images,
                  .isPadded = forward.isPadded};
  llvm::copy(taps, backward.outputs.begin() + 1);
  // Later passes see through a plain transpose.
  Tensor swapped = groups == 1 ? x.swapAxes(0, rank - 1) : x.reshape(split).swapAxes(0, rank).reshape(images);
  return convolve(swapped, dy.moveAxis(0, rank - 2), backward, groups).moveAxis(0, rank - 2);
}

/// A tile would have one useful column here, so it is a sum whose vectors run along the channels.
Tensor getDepthwiseFilterGradient(Tensor x, Tensor dy, const Window &window) {
  Tensor tapped = flattenPixels(x).gather(findTappedPixels(x.getEmitter(), window, x.shape()), 1);
  return (tapped * flattenPixels(dy).insertAxis(2)).reduce(Function::Add, {0, 1});
}

Tensor getSumPoolGradient(const Shape &input, Tensor dy, const Window &window) {
  return flattenPixels(dy)
      .gather(findCoveringPixels(dy.getEmitter(), window, input), 1)
      .reduce(Function::Add, 2)
      .reshape(input);
}

/// The forward pool is made again, and CSE finds it.
Tensor findLargestPixels(Tensor x, const Window &window) {
  Tensor best = flattenPixels(pool(Function::Max, x, window)).insertAxis(2);
  Tensor tapped = findTappedPixels(x.getEmitter(), window, x.shape());
  Tensor candidates = flattenPixels(x).gather(tapped, 1);
  Tensor places = where(tapped >= 0, tapped, INT32_MAX);
  Tensor isFirst = (places == places.reduce(Function::Min, 1, /*keep=*/true)).insertAxis(2);
  Tensor isNan = candidates != candidates; // NOLINT(misc-redundant-expression)
  return where((candidates == best) | (isNan & isFirst), places.insertAxis(2), INT32_MAX)
      .reduce(Function::Min, 2);
}

Tensor getMaxPoolGradient(Tensor x, Tensor dy, const Window &window) {
  Emitter &emit = x.getEmitter();
  Tensor winners = findLargestPixels(x, window);
  Tensor covering = findCoveringPixels(emit, window, x.shape());
  Tensor pixels = emit.iota(covering.size(0)).to(winners.element()).alongAxis(1, 4);
  return where(winners.gather(covering, 1) == pixels, flattenPixels(dy).gather(covering, 1), 0)
      .reduce(Function::Add, 2)
      .reshape(x.shape());
}

} // namespace sluice
