// Pools over windows of two sizes in a random order. See Graham, "Fractional Max-Pooling" (2014).
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Derivatives.h"
#include "compiler/lower/ops/math/Streams.h"
#include "compiler/lower/ops/text/TextCalls.h"

using namespace mlir;

namespace sluice::lower {

/// Where each of `count` windows starts, and then the `length` of the axis. `stream` moves on.
static Tensor drawBorders(Node &node, Stream &stream, Size length, Size count) {
  Emitter &emit = node.emit;
  Size shorter = floorDiv(length, count);
  Stream here = stream;
  Size blocks = node.flag("pseudo_random") ? 1 : ceilDiv(count, 4);
  stream[1] = stream[1] + emit.fromSizes({blocks, 0}, emit.builder.getI64Type(), 2).to(stream[1].element());
  if (!node.flag("pseudo_random")) {
    Tensor order = callFor(emit.builder.getI64Type(), count, "permutation", here);
    return getSplits(emit.integer(shorter) + (order < emit.integer(floorMod(length, count))).toIndex());
  }
  Tensor draw = callFor(emit.builder.getF64Type(), {}, "random_uniform", here);
  Tensor ratio = draw.scalar(length) / draw.scalar(count);
  // A larger shift would make the first window too long, or the last too short.
  Tensor shift = draw * min(draw.scalar(shorter + 2) / ratio - 1,
                            draw.scalar(length + 1 - shorter) / ratio - draw.scalar(count - 1));
  Tensor numbers = emit.iota(count + 1);
  Tensor inner = map(Function::Ceil, {ratio * (numbers.to(draw.element()) + shift)}).toIndex() - 1;
  return where(numbers == 0, 0, where(numbers == emit.integer(count), emit.integer(length), inner));
}

namespace {
/// [windows, taps] each. The taps past a window's end repeat its last element.
struct AxisTaps {
  Tensor places;
  Tensor isInside;
};
} // namespace

static AxisTaps listTaps(Node &node, Tensor borders, Size length) {
  Emitter &emit = node.emit;
  emit.require(borders.count() > 1, "a pooling sequence needs two numbers");
  borders = checkIndices(flatten(borders), length + 1);
  Size count = borders.count() - 1;
  Tensor firsts = borders.slice(0, 0, count).insertAxis(1);
  Tensor lasts = min(borders.slice(0, 1, count).insertAxis(1) - (node.flag("overlapping") ? 0 : 1),
                     emit.integer(length - 1));
  Tensor places = firsts + emit.iota(findLargest(lasts - firsts) + 1);
  return {min(places, lasts), places <= lasts};
}

/// `borders` are those of the rows and of the columns.
static Tensor poolFractions(Node &node, Function function, Tensor x, ArrayRef<Tensor> borders) {
  AxisTaps rows = listTaps(node, borders[0], x.size(1));
  AxisTaps columns = listTaps(node, borders[1], x.size(2));
  Shape outputs = {x.size(0), rows.places.size(0), columns.places.size(0)};
  Size taps = rows.places.size(1) * columns.places.size(1);
  Tensor windows = x.gather(columns.places, 2)
                       .gather(rows.places, 1)
                       .swapAxes(2, 3)
                       .reshape(join(outputs, {taps, x.size(3)}));
  if (function == Function::Max)
    return takeFirstLargest(windows, 3);
  Tensor isInside = (rows.isInside.insertAxis(1).insertAxis(3) & columns.isInside.insertAxis(1))
                        .reshape({1, outputs[1], outputs[2], taps, 1});
  return where(isInside, windows, 0).reduce(Function::Add, 3) /
         isInside.to(x.element()).reduce(Function::Add, 3);
}

template <Function function>
static Results lowerFractionalPool(Node &node) {
  auto ratios = llvm::map_to_vector(cast<ArrayAttr>(node.get("pooling_ratio")).getAsValueRange<FloatAttr>(),
                                    [](const APFloat &ratio) { return ratio.convertToFloat(); });
  if (!node.hasRank(0, 4) || ratios.size() != 4 || ratios[0] != 1 || ratios[3] != 1 ||
      !llvm::all_of(ratios, [](float ratio) { return ratio >= 1; }))
    return node.fail("pooling_ratio must be four numbers from 1 up, of which the first and the last are 1");
  Emitter &emit = node.emit;
  Tensor x = node.input(0);
  Stream stream = node.flag("deterministic") ? getOwnStream(node, 0) : advance(node, x.size(1) + x.size(2));
  Tensors borders;
  for (int64_t axis : {1, 2}) {
    Tensor length = emit.integer(x.size(axis)).to(emit.builder.getF32Type());
    Size count = readSize(floor(length / ratios[axis]).toIndex());
    emit.require(count > 0, "an axis of {} is shorter than its pooling_ratio", x.size(axis));
    borders.push_back(drawBorders(node, stream, x.size(axis), count));
  }
  return {poolFractions(node, function, x, borders), borders[0], borders[1]};
}

/// The last three inputs are the gradient and the borders. Integers go as float64, since only floats have
/// gradients.
template <Function function>
static Results lowerFractionalPoolGradient(Node &node) {
  Tensor x = node.input(0);
  if (std::optional<Shape> shape = function == Function::Max ? std::nullopt : node.shape(0))
    x = zerosOf(node.input(1), *shape);
  if (x.rank() != 4)
    return node.fail("the pool's input must have rank 4");
  ArrayRef<Tensor> last = node.inputs().take_back(3);
  Tensors gradients =
      pullBack(x.isReal() ? x : x.to(node.emit.builder.getF64Type()), last.front(), [&](ArrayRef<Tensor> xs) {
        return Tensors{poolFractions(node, function, xs.front(), last.drop_front())};
      });
  return gradients.empty() ? Results() : gradients.front().to(node.outputType());
}

ArrayRef<OpRecord> getFractionalPoolOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"FractionalAvgPool", lowerFractionalPool<Function::Add>, ofRank(4) | Random},
      {"FractionalAvgPoolGrad", lowerFractionalPoolGradient<Function::Add>},
      {"FractionalMaxPool", lowerFractionalPool<Function::Max>, ofRank(4) | Random},
      {"FractionalMaxPoolGrad", lowerFractionalPoolGradient<Function::Max>},
  };
  return kOps;
}

} // namespace sluice::lower
