#include "compiler/prim/builder/Cleanup.h"
#include "compiler/prim/builder/Rewriting.h"
#include "compiler/prim/simplify/Passes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_HOISTPRODUCTSPASS
#include "compiler/prim/simplify/Passes.h.inc"

/// With more rows, a step already makes full use of the weights that it reads.
static constexpr int64_t kMostRowsInStep = 32;
/// Of the products that are computed at once.
static constexpr int64_t kMostElements = 4 << 20;
/// A window starts small and grows, so that a loop which ends early has wasted little.
static constexpr int64_t kFirstWindowSteps = 8;
static constexpr int64_t kWindowGrowth = 4;
static constexpr int64_t kMostWindowRows = 256;
/// What a step whose rows are unknown is taken to have.
static constexpr int64_t kTypicalRowsInStep = 8;

/// The value that a scalar is a conversion or an offset of.
static Value skipOffsets(Value scalar, scf::WhileOp loop) {
  while (Operation *op = scalar.getDefiningOp()) {
    auto map = dyn_cast<MapOp>(op);
    bool shifts =
        isa<arith::AddIOp, arith::SubIOp>(op) ||
        (map && llvm::is_contained({Function::Add, Function::Sub, Function::Convert}, map.getFunction()));
    auto varying =
        llvm::filter_to_vector(op->getOperands(), [&](Value operand) { return !isOutside(operand, loop); });
    if (varying.size() != 1 || (!shifts && !isa<ExtractOp, ReshapeOp, FromScalarsOp>(op)))
      break;
    scalar = varying.front();
  }
  return scalar;
}

/// Then the loop visits the steps in turn. An index that comes from data may pick a few rows of a huge table.
static bool countsSteps(Value index, scf::WhileOp loop) {
  auto counter = dyn_cast<BlockArgument>(skipOffsets(index, loop));
  if (!counter || counter.getOwner() != loop.getAfterBody())
    return false;
  auto tested = dyn_cast<BlockArgument>(loop.getConditionOp().getArgs()[counter.getArgNumber()]);
  return tested && tested.getOwner() == loop.getBeforeBody() &&
         skipOffsets(loop.getYieldOp().getOperand(tested.getArgNumber()), loop) == counter;
}

namespace {
/// One step of a sequence that exists before the loop.
struct Step {
  Value sequence;
  int64_t axis;
  /// A size, or a scalar tensor.
  Value index;

  Size getIndex(Emitter &emitter) const {
    return isTensor(index) ? emitter.wrap(index).toSizes().front() : emitter.sizes.wrap(index);
  }

  Tensor take(Tensor from) const {
    return isTensor(index) ? from.gather(from.getEmitter().wrap(index), axis)
                           : take(from, getIndex(from.getEmitter()));
  }

  /// An index that is a tensor may be out of range.
  Tensor take(Tensor from, Size position) const {
    return isTensor(index) ? from.gather(from.getEmitter().integer(position), axis)
                           : from.slice(axis, position, 1);
  }
};
} // namespace

static std::optional<Step> readStep(Operation *op) {
  if (auto gather = dyn_cast_or_null<GatherOp>(op); gather && gather.getIndices().getType().getRank() == 0)
    return Step{gather.getInput(), gather.getAxisAttr().getInt(), gather.getIndices()};
  auto slice = dyn_cast_or_null<SliceOp>(op);
  if (!slice || !llvm::all_of(slice.getStrides(), [](int64_t stride) { return stride == 1; }))
    return std::nullopt;
  SmallVector<int64_t> cut;
  for (auto [axis, whole, part] : llvm::enumerate(getExtents(slice.getInput()), getExtents(slice)))
    if (whole != part)
      cut.push_back(static_cast<int64_t>(axis));
  if (cut.size() != 1 || slice.getType().getDimSize(cut.front()) != 1)
    return std::nullopt;
  return Step{slice.getInput(), cut.front(), slice.getStarts()[cut.front()]};
}

static std::optional<Step> findStep(Value rows, scf::WhileOp loop) {
  std::optional<Step> step = readStep(skipReshapes(rows).getDefiningOp());
  if (!step || !isOutside(step->sequence, loop) || !countsSteps(step->index, loop))
    return std::nullopt;
  RankedTensorType type = getTensorType(step->sequence);
  int64_t depth = getTensorType(rows).getShape().back();
  bool keepsFeatures = depth > 0 && type.getShape().back() == depth && step->axis + 1 < type.getRank();
  return keepsFeatures ? step : std::nullopt;
}

/// Otherwise all steps could take too much memory, or be multiplied again and again for a few of them.
static bool isWorthMultiplyingWhole(const Step &step, int64_t columns, scf::WhileOp loop) {
  RankedTensorType type = getTensorType(step.sequence);
  return type.hasStaticShape() && type.getNumElements() / type.getShape().back() <= kMostElements / columns &&
         (!loop->getParentOfType<scf::WhileOp>() || type.getDimSize(step.axis) <= kFirstWindowSteps);
}

static int64_t getMostWindowSteps(MatMulOp product) {
  ArrayRef<int64_t> shape = product.getType().getShape();
  int64_t rows = ShapedType::isDynamic(shape[0]) ? kTypicalRowsInStep : std::max<int64_t>(shape[0], 1);
  return std::min(kMostWindowRows, kMostElements / shape[1]) / rows;
}

/// These two give the step's product. `inner` inserts in the loop.
static Tensor multiplyAhead(const Step &step, Value weights, scf::WhileOp loop, Emitter &inner) {
  Emitter outer(loop->getBlock(), loop->getIterator(), inner.location);
  return step.take(inner.wrap(matmul(outer.wrap(step.sequence), outer.wrap(weights)).getValue()));
}

static Tensor multiplyByWindows(const Step &step, Value weights, int64_t mostSteps, scf::WhileOp loop,
                                Emitter &inner) {
  auto getWindowShape = [&](Emitter &emitter, Size steps) {
    Shape shape = emitter.wrap(step.sequence).shape();
    shape[step.axis] = steps;
    shape.back() = getTensorType(weights).getDimSize(1);
    return shape;
  };
  Emitter outer(loop);
  Tensor empty = outer.wrap(weights).scalar(0.0).broadcastTo(getWindowShape(outer, 0));
  SmallVector<int64_t> anyWindow(empty.getType().getShape());
  for (auto [axis, size] : llvm::enumerate(getTensorType(step.sequence).getShape().drop_back()))
    anyWindow[axis] = std::cmp_equal(axis, step.axis) ? ShapedType::kDynamic : size;
  loop = addLoopVariables(loop, {empty.castTo(empty.getType().clone(anyWindow)), outer.sizes.materialize(0)});

  // The products of some steps, and the number of the first.
  ValueRange previous = loop.getAfterArguments().take_back(2);
  Size previousSteps = inner.wrap(previous[0]).size(step.axis);
  Size previousStart = inner.sizes.wrap(previous[1]);
  Size index = step.getIndex(inner);
  Condition goesBack = index < previousStart;
  auto computeNext = [&]() -> SmallVector<Value> {
    Tensor sequence = inner.wrap(step.sequence);
    Size length = sequence.size(step.axis);
    Size steps =
        minimum(minimum(maximum(previousSteps * kWindowGrowth, kFirstWindowSteps), mostSteps), length);
    Size start = maximum(minimum(SizeAlgebra::select(goesBack, index - steps + 1, index), length - steps), 0);
    return {matmul(sequence.slice(step.axis, start, steps), inner.wrap(weights)).getValue(),
            inner.sizes.materialize(start)};
  };
  ValueRange window =
      emitBranch(inner, goesBack || index >= previousStart + previousSteps, computeNext, previous);
  scf::YieldOp yield = loop.getYieldOp();
  yield->setOperands(yield.getNumOperands() - 2, 2, window);

  Tensor products = inner.wrap(window[0]);
  return step.take(products.reshape(getWindowShape(inner, products.size(step.axis))),
                   index - inner.sizes.wrap(window[1]));
}

static Tensor hoistProduct(MatMulOp product, Emitter &emitter) {
  auto loop = dyn_cast<scf::WhileOp>(product->getParentOp());
  RankedTensorType type = product.getType();
  if (!loop || !type.getElementType().isF32() || type.getRank() != 2 ||
      type.getDimSize(0) > kMostRowsInStep || type.getDimSize(1) <= 0 || !isOutside(product.getRhs(), loop) ||
      !product.getRhs().getType().hasStaticShape())
    return {};
  // Most cells of TensorFlow 1 join their input and their state, and multiply once.
  auto concat = product.getLhs().getDefiningOp<ConcatOp>();
  bool splits = concat && concat.getAxis() == 1;
  ValueRange parts =
      splits ? ValueRange(concat.getInputs()) : ValueRange(product->getOperands().take_front());
  std::optional<Step> step = findStep(parts.front(), loop);
  int64_t mostSteps = getMostWindowSteps(product);
  if (!step || mostSteps < 2)
    return {};

  int64_t depth = getTensorType(step->sequence).getShape().back();
  Value forStep = Emitter(loop).wrap(product.getRhs()).slice(0, 0, depth).getValue();
  Tensor ahead = isWorthMultiplyingWhole(*step, type.getDimSize(1), loop)
                     ? multiplyAhead(*step, forStep, loop, emitter)
                     : multiplyByWindows(*step, forStep, mostSteps, loop, emitter);
  ahead = ahead.reshape(emitter.wrap(product).shape());
  if (parts.size() == 1)
    return ahead;
  auto others = llvm::map_to_vector(parts.drop_front(), [&](Value part) { return emitter.wrap(part); });
  Tensor rest = sluice::concat(others, 1);
  Tensor weights = emitter.wrap(product.getRhs());
  return ahead + matmul(rest, weights.slice(0, weights.size(0) - rest.size(1), rest.size(1)));
}

namespace {
struct HoistProductsPass : impl::HoistProductsPassBase<HoistProductsPass> {
  void runOnOperation() override {
    // Loops are replaced, which a walk would not survive.
    SmallVector<MatMulOp> products;
    getOperation().walk([&](MatMulOp product) { products.push_back(product); });
    for (MatMulOp product : products) {
      Emitter emitter(product);
      if (Tensor replacement = hoistProduct(product, emitter))
        product.replaceAllUsesWith(replacement.castTo(product.getType()));
    }
    eraseDeadOps(getOperation().front());
  }
};
} // namespace

} // namespace sluice
