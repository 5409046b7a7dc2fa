#include "compiler/optimize/Passes.h"
#include "compiler/optimize/Rewriting.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_HOISTPRODUCTSPASS
#include "compiler/optimize/Passes.h.inc"

/// With more rows, a step already makes full use of the weights that it reads.
static constexpr int64_t kMostRowsInStep = 32;
static constexpr int64_t kMostElements = 64 << 20;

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

  Tensor take(Tensor from) const {
    Emitter &emitter = from.getEmitter();
    return isTensor(index) ? from.gather(emitter.wrap(index), axis)
                           : from.slice(axis, emitter.sizes.wrap(index), 1);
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

static std::optional<Step> findStep(Value rows, int64_t columns, scf::WhileOp loop) {
  std::optional<Step> step = readStep(skipReshapes(rows).getDefiningOp());
  if (!step || !isOutside(step->sequence, loop) || !countsSteps(step->index, loop))
    return std::nullopt;
  RankedTensorType type = getTensorType(step->sequence);
  int64_t depth = getTensorType(rows).getShape().back();
  bool isTooLarge =
      type.hasStaticShape() && depth > 0 && type.getNumElements() / depth > kMostElements / columns;
  bool keepsFeatures = depth > 0 && type.getShape().back() == depth && step->axis + 1 < type.getRank();
  return keepsFeatures && !isTooLarge ? step : std::nullopt;
}

/// `inner` inserts in the loop.
static Tensor multiplyAhead(const Step &step, Value weights, scf::WhileOp loop, Emitter &inner) {
  Emitter outer(loop->getBlock(), loop->getIterator(), inner.location);
  Tensor sequence = outer.wrap(step.sequence);
  Tensor all = matmul(sequence, outer.wrap(weights).slice(0, 0, sequence.size(-1)));
  return step.take(inner.wrap(all.getValue()));
}

static Tensor hoistProduct(Operation *op, Emitter &emitter) {
  auto product = dyn_cast<MatMulOp>(op);
  auto loop = dyn_cast<scf::WhileOp>(op->getParentOp());
  if (!product || !loop || !product.getType().getElementType().isF32() || product.getType().getRank() != 2 ||
      product.getType().getDimSize(0) > kMostRowsInStep || product.getType().getDimSize(1) <= 0 ||
      !isOutside(product.getRhs(), loop) || !product.getRhs().getType().hasStaticShape())
    return {};
  // Most cells of TensorFlow 1 join their input and their state, and multiply once.
  auto concat = product.getLhs().getDefiningOp<ConcatOp>();
  bool splits = concat && concat.getAxis() == 1;
  ValueRange parts = splits ? ValueRange(concat.getInputs()) : ValueRange(op->getOperands().take_front());
  std::optional<Step> step = findStep(parts.front(), product.getType().getDimSize(1), loop);
  if (!step)
    return {};
  Tensor ahead = multiplyAhead(*step, product.getRhs(), loop, emitter).reshape(emitter.wrap(product).shape());
  if (parts.size() == 1)
    return ahead;
  auto others = llvm::map_to_vector(parts.drop_front(), [&](Value part) { return emitter.wrap(part); });
  Tensor rest = sluice::concat(others, 1);
  Tensor weights = emitter.wrap(product.getRhs());
  return ahead + matmul(rest, weights.slice(0, weights.size(0) - rest.size(1), rest.size(1)));
}

namespace {
struct HoistProductsPass : impl::HoistProductsPassBase<HoistProductsPass> {
  void runOnOperation() override { rewritePrimitives(getOperation(), hoistProduct); }
};
} // namespace

} // namespace sluice
