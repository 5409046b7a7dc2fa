// XLA's reductions, over axes and over windows.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "compiler/lower/ops/xla/Computation.h"
#include "compiler/prim/builder/Folding.h"
#include "compiler/prim/builder/Windows.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace sluice::lower {

namespace {
struct Reduced {
  /// They have one shape.
  Tensors inputs;
  /// A scalar for each.
  Tensors firsts;
};
} // namespace

static std::optional<Reduced> getReduced(Node &node) {
  size_t count = node.outputs.size();
  if (count == 0)
    (void)node.fail("it needs an input");
  Reduced reduced;
  for (size_t index = 0; index < count; ++index) {
    if (!node.hasRank(index, node.input(0).rank()) || !node.hasRank(count + index, 0))
      break;
    reduced.inputs.push_back(node.input(index).withShape(node.input(0).shape(), "the sizes of the inputs"));
    reduced.firsts.push_back(node.input(count + index));
  }
  return node.emit.hasFailed() ? std::nullopt : std::optional(reduced);
}

static Results toResults(ArrayRef<Tensor> tensors) { return {tensors.begin(), tensors.end()}; }

static Tensors broadcastAll(ArrayRef<Tensor> scalars, ArrayRef<Size> shape) {
  return llvm::map_to_vector(scalars, [&](Tensor scalar) { return scalar.broadcastTo(shape); });
}

/// Takes the first value into a result that has been computed without it.
static Tensor includeFirst(Function combiner, Tensor result, Tensor first) {
  auto constant = first.getValue().getDefiningOp<prim::ConstantOp>();
  bool isIdentity =
      constant && first.element().isIntOrFloat() &&
      *constant.getValue().value_begin<Attribute>() == prim::getIdentity(combiner, first.element());
  return (isIdentity ? result : map(combiner, {result, first.to(result.element())})).to(first.element());
}

static Tensors findExtremes(Function extreme, ArrayRef<Tensor> inputs, ArrayRef<int64_t> axes) {
  Tensor x = widenHalf(inputs[0]);
  Tensor best = x.reduce(extreme, axes, /*keep=*/true);
  Tensor none = x.getEmitter().scalar(prim::getIdentity(Function::Min, inputs[1].element()));
  Tensor indices = where((x == best) | (x != x), inputs[1], none).reduce(Function::Min, axes);
  return {best.reshape(indices.shape()).to(inputs[0].element()), indices};
}

static Results lowerXlaReduce(Node &node) {
  Computation reducer(node, "reducer");
  std::optional<Reduced> reduced = getReduced(node);
  Axes axes = node.integers("dimensions_to_reduce");
  if (!reduced || !areDistinctAxes(node, axes, node.input(0).rank()))
    return {};
  llvm::sort(axes);
  auto [inputs, firsts] = *reduced;
  if (std::optional<Function> combiner =
          inputs.size() == 1 ? reducer.findCombiner(inputs[0].element()) : std::nullopt)
    return includeFirst(*combiner, widenHalf(inputs[0]).reduce(*combiner, axes), firsts[0]);
  if (std::optional<Function> extreme = inputs.size() == 2
                                            ? reducer.findArgExtreme(inputs[0].element(), inputs[1].element())
                                            : std::nullopt)
    return toResults(reducer.combine(firsts, findExtremes(*extreme, inputs, axes)));

  Axes kept = getOtherAxes(inputs[0].rank(), axes);
  Shape shape = llvm::map_to_vector<4>(kept, [&](int64_t axis) { return inputs[0].size(axis); });
  Size terms = product(llvm::map_to_vector(axes, [&](int64_t axis) { return inputs[0].size(axis); }));
  axes.append(kept);
  for (Tensor &input : inputs)
    input = input.transpose(axes).reshape(join(terms, shape));
  return toResults(recur(terms, broadcastAll(firsts, shape), [&](Size term, ArrayRef<Tensor> totals) {
    return reducer.combine(totals,
                           llvm::map_to_vector(inputs, [&](Tensor input) { return readStep(input, term); }));
  }));
}

namespace {
/// Unlike a pool's, its size may be dynamic, and its input may be spread out.
struct XlaWindow {
  /// Reads the inputs with these numbers. Without dilations they are 1.
  static std::optional<XlaWindow> read(Node &node, size_t first, bool hasDilations);

  /// Spread out and padded, so that no window leaves it.
  Tensor pad(Tensor x, Tensor padding) const { return x.pad(padding, lows, padded, spreads); }
  /// What each window has at its place number `tap`.
  Tensor readTap(Tensor paddedInput, Size tap) const;
  std::optional<Window> toPool() const;
  /// The one axis along which each window holds all up to its own place, or all from there on.
  std::optional<int64_t> findScannedAxis(ArrayRef<Size> input) const;

  Shape taps;
  Axes strides;
  Axes spreads;
  Axes dilations;
  Shape lows;
  Shape padded;
  Shape outputs;
};
} // namespace

std::optional<XlaWindow> XlaWindow::read(Node &node, size_t first, bool hasDilations) {
  int64_t rank = node.input(0).rank();
  auto readSteps = [&](size_t input) {
    Axes steps = node.constants(input, rank).value_or(Axes());
    if (llvm::any_of(steps, [](int64_t step) { return step < 1 || step > INT32_MAX; }))
      (void)node.fail("its strides and dilations must be positive");
    return steps;
  };
  XlaWindow window{.taps = node.sizes(first, rank).value_or(Shape()),
                   .strides = readSteps(first + 1),
                   .spreads = hasDilations ? readSteps(first + 2) : Axes(rank, 1),
                   .dilations = hasDilations ? readSteps(first + 3) : Axes(rank, 1)};
  std::optional<Shape> margins = node.sizes(first + (hasDilations ? 4 : 2), 2 * rank);
  if (!margins || node.emit.hasFailed())
    return std::nullopt;
  for (auto [axis, size] : llvm::enumerate(node.input(0).shape())) {
    node.emit.require(window.taps[axis] > 0, "the size of a window must be positive, but is {}",
                      window.taps[axis]);
    window.lows.push_back((*margins)[2 * axis]);
    Size spread = window.spreads[axis] == 1 ? size : maximum((size - 1) * window.spreads[axis] + 1, 0);
    window.padded.push_back(window.lows.back() + spread + (*margins)[2 * axis + 1]);
    Size span = (window.taps[axis] - 1) * window.dilations[axis] + 1;
    window.outputs.push_back(
        floorDiv(maximum(window.padded.back() - span + window.strides[axis], 0), window.strides[axis]));
  }
  return node.emit.hasFailed() ? std::nullopt : std::optional(window);
}

Tensor XlaWindow::readTap(Tensor paddedInput, Size tap) const {
  Shape starts(taps.size());
  for (size_t axis : llvm::reverse(llvm::seq(taps.size()))) {
    starts[axis] = floorMod(tap, taps[axis]) * dilations[axis];
    tap = floorDiv(tap, taps[axis]);
  }
  return paddedInput.slice(starts, outputs, strides);
}

std::optional<Window> XlaWindow::toPool() const {
  Window pool{.strides = strides, .dilations = dilations, .lows = lows, .outputs = outputs, .isPadded = true};
  for (auto [size, spread, low] : llvm::zip_equal(taps, spreads, lows)) {
    if (!size.getKnown() || size.getStatic() > INT32_MAX || spread != 1 || (low < 0).getKnown() == true)
      return std::nullopt;
    pool.taps.push_back(size.getStatic());
  }
  return taps.empty() ? std::nullopt : std::optional(pool);
}

std::optional<int64_t> XlaWindow::findScannedAxis(ArrayRef<Size> input) const {
  std::optional<int64_t> found;
  for (auto [axis, size] : llvm::enumerate(input)) {
    if (strides[axis] != 1 || spreads[axis] != 1 || dilations[axis] != 1 ||
        padded[axis] != size + taps[axis] - 1)
      return std::nullopt;
    if (taps[axis] == 1 && lows[axis] == 0)
      continue;
    if (found || taps[axis] != size || (lows[axis] != 0 && lows[axis] != size - 1))
      return std::nullopt;
    found = axis;
  }
  return found;
}

/// Null if there is no primitive for the window.
static Tensor slideCombiner(Function combiner, Tensor x, const XlaWindow &window) {
  if (std::optional<int64_t> axis = window.findScannedAxis(x.shape()))
    return window.lows[*axis] != 0 ? x.scan(combiner, *axis)
                                   : x.reverse(*axis).scan(combiner, *axis).reverse(*axis);
  std::optional<Window> placed = window.toPool();
  if (!placed || x.element().isInteger(1) || isa<ComplexType>(x.element()) || combiner == Function::Mul ||
      combiner == Function::Min)
    return {};
  Tensor result = pool(combiner, x, *placed);
  // A pool passes over NaNs.
  return combiner == Function::Max && x.isReal()
             ? result + pool(Function::Add, where(x != x, stopGradient(x), 0), *placed)
             : result;
}

static Results lowerReduceWindow(Node &node) {
  Computation reducer(node, "computation");
  std::optional<Reduced> reduced = getReduced(node);
  std::optional<XlaWindow> window =
      reduced ? XlaWindow::read(node, 2 * node.outputs.size(), /*hasDilations=*/true) : std::nullopt;
  if (!reduced || !window)
    return {};
  auto [inputs, firsts] = *reduced;
  std::optional<Function> combiner =
      inputs.size() == 1 ? reducer.findCombiner(inputs[0].element()) : std::nullopt;
  if (Tensor result = combiner ? slideCombiner(*combiner, widenHalf(inputs[0]), *window) : Tensor())
    return includeFirst(*combiner, result, firsts[0]);
  for (auto [input, first] : llvm::zip_equal(inputs, firsts))
    input = window->pad(input, first);
  return toResults(recur(
      product(window->taps), broadcastAll(firsts, window->outputs), [&](Size tap, ArrayRef<Tensor> totals) {
        return reducer.combine(
            totals, llvm::map_to_vector(inputs, [&](Tensor input) { return window->readTap(input, tap); }));
      }));
}

/// Each window chooses one element, and hands its element of the source to that.
static Results lowerSelectAndScatter(Node &node) {
  Emitter &emit = node.emit;
  Computation select(node, "select");
  Computation scatter(node, "scatter");
  Tensor x = node.input(0);
  std::optional<XlaWindow> window = XlaWindow::read(node, 1, /*hasDilations=*/false);
  if (!window || !node.hasRank(4, x.rank()) || !node.hasRank(5, 0))
    return {};
  Tensor source =
      widenHalf(node.input(4).withShape(window->outputs, "the numbers of windows and of their values"));
  std::optional<Function> combiner = scatter.findCombiner(x.element());
  if (!combiner)
    return node.fail("its function 'scatter' must be a sum, a product, a maximum or a minimum");

  std::optional<Window> pooled = window->toPool();
  auto isPlain = [&](int64_t axis) {
    return window->taps[axis] == 1 && window->lows[axis] == 0 && window->outputs[axis] == x.size(axis) &&
           window->strides[axis] == 1;
  };
  if (pooled && x.rank() > 2 && isPlain(0) && isPlain(x.rank() - 1) && combiner == Function::Add &&
      select.isGreaterOrEqual(x.element()))
    return includeFirst(Function::Add, getMaxPoolGradient(widenHalf(x), source, *pooled), node.input(5));

  Tensor values = window->pad(stopGradient(x), x.scalar(0.0));
  Tensor places = window->pad(emit.iota(x.count()).reshape(x.shape()), emit.integer(-1));
  Tensors chosen =
      recur(product(window->taps), broadcastAll({x.scalar(0.0), emit.integer(-1)}, window->outputs),
            [&](Size tap, ArrayRef<Tensor> best) -> Tensors {
              Tensor value = window->readTap(values, tap);
              Tensor place = window->readTap(places, tap);
              Tensor stays = (place < 0) | ((best[1] >= 0) & select.compare(best[0], value));
              return {where(stays, best[0], value), where(stays, best[1], place)};
            });
  return widenHalf(node.input(5))
      .broadcastTo(x.count())
      .scatter(combiner, chosen[1], source)
      .reshape(x.shape())
      .to(x.element());
}

ArrayRef<OpRecord> getXlaReductionOps() {
  using enum Trait;
  static constexpr StringLiteral kNote =
      "Its function must be element-wise. Any but a sum, a product or an extreme takes one term at a time";
  static constexpr OpRecord kOps[] = {
      {"XlaReduce", lowerXlaReduce, AppliesFunctions, kNote},
      {"XlaReduceWindow", lowerReduceWindow, AppliesFunctions | KeepsRank, kNote},
      {"XlaSelectAndScatter", lowerSelectAndScatter, AppliesFunctions | KeepsRank},
      {"XlaVariadicReduce", lowerXlaReduce, AppliesFunctions, kNote},
      {"XlaVariadicReduceV2", lowerXlaReduce, AppliesFunctions, kNote},
      {"_VariadicReduceWindow", lowerReduceWindow, AppliesFunctions | Splits | Internal},
  };
  return kOps;
}

} // namespace sluice::lower
