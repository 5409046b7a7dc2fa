#include "compiler/prim/distribute/BatchAxes.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/prim/RuntimeOps.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

/// More than the sum of a polynomial's terms needs.
static constexpr int kDeepestArithmetic = 48;

Size Batch::trace(Value size, int depth) {
  if (auto found = traced.find(size); found != traced.end())
    return found->second;
  Operation *op = size.getDefiningOp();
  if (size == open || depth == kDeepestArithmetic || !isa_and_nonnull<arith::AddIOp, arith::MulIOp>(op))
    return emit.sizes.wrap(size);
  Size left = trace(op->getOperand(0), depth + 1);
  Size right = trace(op->getOperand(1), depth + 1);
  return traced[size] = isa<arith::AddIOp>(op) ? left + right : left * right;
}

Extents getListedExtents(Value tensor) {
  if (hasExtents(tensor))
    return getExtents(tensor);
  auto next = tensor.getDefiningOp<CallOp>().getSizes().begin();
  Extents extents;
  for (int64_t size : getTensorType(tensor).getShape())
    extents.push_back({size, ShapedType::isDynamic(size) ? *next++ : Value()});
  return extents;
}

Shape Batch::getShape(Value tensor) {
  Shape shape;
  for (Extent extent : getListedExtents(tensor))
    shape.push_back(extent.value ? trace(extent.value) : extent.fixed);
  return shape;
}

std::optional<Size> divideExactly(Size dividend, Size divisor) {
  Size quotient = floorDiv(dividend, divisor);
  return divisor != 0 && quotient * divisor == dividend ? std::optional(quotient) : std::nullopt;
}

bool Batch::isFirstAxisOf(Value tensor) {
  Size first = getShape(tensor).front();
  return open ? divideExactly(first, getSize()).has_value() : first == fixed;
}

/// The batch stays within one axis if what comes before it divides evenly.
std::optional<BatchAxis> Batch::followReshape(Value from, BatchAxis given, Value to) {
  Size before =
      given.outer * (given.axis == 0 ? 1 : product(ArrayRef(getShape(from)).take_front(given.axis)));
  Size passed = 1;
  for (auto [axis, size] : llvm::enumerate(getShape(to))) {
    std::optional<Size> outer = divideExactly(before, passed);
    passed = passed * size;
    if (outer && outer->getKnown() > 0 && divideExactly(passed, before * getSize()))
      return BatchAxis{static_cast<int64_t>(axis), outer->getStatic()};
  }
  return std::nullopt;
}

/// For an op whose operands have the process of its result.
bool Batch::keepsAxis(Operation *op, int64_t axis) {
  auto isPlain = [&](ValueRange offsets, ArrayRef<int64_t> strides) {
    return (offsets.empty() || getKnownInteger(offsets[axis]) == 0) && strides[axis] == 1 &&
           getShape(op->getOperand(0))[axis] == getShape(op->getResult(0))[axis];
  };
  if (auto slice = dyn_cast<SliceOp>(op))
    return isPlain(slice.getStarts(), slice.getStrides());
  if (auto pad = dyn_cast<PadOp>(op))
    return isPlain(pad.getLows(), pad.getStrides());
  if (auto pool = dyn_cast<PoolOp>(op))
    return pool.getWindow()[axis] == 1 && isPlain(pool.getLows(), pool.getStrides());
  if (isa<ScanOp, ConcatOp>(op))
    return op->getAttrOfType<IntegerAttr>("axis").getInt() != axis;
  return isa<MapOp>(op);
}

static Split cut(ArrayRef<std::optional<BatchAxis>> operands, BatchAxis given, int64_t resultAxis) {
  return {llvm::to_vector(operands), BatchAxis{resultAxis, given.outer}, std::nullopt};
}

static Split combine(ArrayRef<std::optional<BatchAxis>> operands, Function function) {
  return {llvm::to_vector(operands), std::nullopt, function};
}

static std::optional<Split> splitReduction(ReduceOp op, BatchAxis given) {
  if (llvm::is_contained(op.getAxes(), given.axis))
    return combine({given}, op.getFunction());
  return cut({given}, given,
             given.axis - llvm::count_if(op.getAxes(), [&](int64_t axis) { return axis < given.axis; }));
}

static std::optional<Split> splitProduct(MatMulOp op, bool isLeft, BatchAxis given) {
  int64_t rows = op.getType().getRank() - 2;
  if (given.axis < rows)
    return cut({given, given}, given, given.axis);
  if (given.axis == (isLeft ? rows + 1 : rows))
    return combine({BatchAxis{rows + 1, given.outer}, BatchAxis{rows, given.outer}}, Function::Add);
  return isLeft ? cut({given, std::nullopt}, given, given.axis)
                : cut({std::nullopt, given}, given, given.axis);
}

/// In the gradient of a filter, the batch has taken the place of the channels.
static std::optional<Split> splitConvolution(ConvOp op, bool isInput, BatchAxis given) {
  int64_t channels = op.getType().getRank() - 1;
  int64_t groups = op.getGroupsAttr().getInt();
  if (isInput && given.axis == 0)
    return cut({given, std::nullopt}, given, 0);
  if (isInput ? given.axis != channels || given.outer % groups != 0 : given.axis != channels - 1)
    return std::nullopt;
  int64_t outer = isInput ? given.outer / groups : given.outer;
  return combine({BatchAxis{channels, outer * groups}, BatchAxis{channels - 1, outer}}, Function::Add);
}

static std::optional<Split> splitGather(GatherOp op, bool isInput, BatchAxis given) {
  int64_t axis = op.getAxisAttr().getInt();
  if (!isInput)
    return cut({std::nullopt, given}, given, axis + given.axis);
  if (given.axis == axis)
    return std::nullopt;
  return cut({given, std::nullopt}, given,
             given.axis + (given.axis < axis ? 0 : op.getIndices().getType().getRank() - 1));
}

/// The handle of a string means nothing to another process.
static bool givesOnlyNumbers(Operation *op) {
  return op->getNumResults() == 1 && isTensor(op->getResult(0)) &&
         !isString(getTensorType(op->getResult(0)).getElementType());
}

std::optional<Split> Batch::splitByOperand(Operation *op, size_t index, BatchAxis given) {
  std::optional<Split> split = givesOnlyNumbers(op) ? follow(op, index, given) : std::nullopt;
  if (!split || !split->combiner)
    return split;
  // Partial results travel as floats or as int64.
  Type element = getTensorType(op->getResult(0)).getElementType();
  bool travels =
      !isa<ComplexType>(element) && (!element.isUnsignedInteger(64) || split->combiner == Function::Add);
  return travels ? split : std::nullopt;
}

std::optional<Split> Batch::follow(Operation *op, size_t index, BatchAxis given) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return splitReduction(reduce, given);
  if (auto product = dyn_cast<MatMulOp>(op))
    return splitProduct(product, index == 0, given);
  if (auto conv = dyn_cast<ConvOp>(op))
    return splitConvolution(conv, index == 0, given);
  if (auto gather = dyn_cast<GatherOp>(op))
    return splitGather(gather, index == 0, given);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return cut({given}, given,
               llvm::find(transpose.getPermutation(), given.axis) - transpose.getPermutation().begin());
  if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
    int64_t axis = broadcast.getAxes()[given.axis];
    bool mayStretch = llvm::is_contained(broadcast.getStretch(), given.axis) &&
                      (!open || getShape(broadcast.getInput())[given.axis] != getShape(broadcast)[axis]);
    return mayStretch ? std::nullopt : std::optional(cut({given}, given, axis));
  }
  if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    std::optional<BatchAxis> result = followReshape(reshape.getInput(), given, reshape);
    return result ? std::optional(Split{{given}, result, std::nullopt}) : std::nullopt;
  }
  if (!keepsAxis(op, given.axis))
    return std::nullopt;
  Split split = {{getTensorOperands(op).size(), given}, given, std::nullopt};
  if (isa<PadOp>(op))
    split.operands.back().reset();
  return split;
}

static bool isDraw(Operation *op) {
  auto call = dyn_cast_or_null<CallOp>(op);
  return call && calls(call, RuntimeOp::Draws) && !getTarget(op).hasGpu();
}

std::optional<Split> Batch::splitByResult(Operation *op, BatchAxis wanted) {
  if (!givesOnlyNumbers(op))
    return std::nullopt;
  if (isDraw(op))
    return wanted == BatchAxis() ? std::optional(cut({std::nullopt, std::nullopt}, wanted, 0)) : std::nullopt;
  if (auto map = dyn_cast<MapOp>(op))
    return isString(getTensorType(map.getInputs().front()).getElementType()) ? std::nullopt
                                                                             : splitByOperand(op, 0, wanted);
  if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
    const int64_t *source = llvm::find(broadcast.getAxes(), wanted.axis);
    if (source == broadcast.getAxes().end())
      return cut({std::nullopt}, wanted, wanted.axis);
    return splitByOperand(op, 0, {source - broadcast.getAxes().begin(), wanted.outer});
  }
  auto reshape = dyn_cast<ReshapeOp>(op);
  if (!reshape || !(hasExtents(reshape.getInput()) || isDraw(reshape.getInput().getDefiningOp())))
    return std::nullopt;
  std::optional<BatchAxis> source = followReshape(reshape, wanted, reshape.getInput());
  return source ? std::optional(Split{{source}, wanted, std::nullopt}) : std::nullopt;
}

} // namespace sluice
