#include "dialects/prim/Sizes.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace sluice::prim {

bool hasExtents(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return getTensorType(tensor).hasStaticShape() || (op && op->hasTrait<SizedResult>());
}

ValueRange getDynamicSizes(Value tensor) {
  assert(hasExtents(tensor));
  size_t count = getTensorType(tensor).getNumDynamicDims();
  if (count == 0)
    return {};
  return tensor.getDefiningOp()->getOperands().take_back(count);
}

Extents getExtents(Value tensor) {
  auto dynamicSize = getDynamicSizes(tensor).begin();
  Extents extents;
  for (int64_t size : getTensorType(tensor).getShape())
    extents.push_back({size, ShapedType::isDynamic(size) ? *dynamicSize++ : Value()});
  return extents;
}

std::optional<int64_t> getKnownInteger(Value scalar) {
  APInt value;
  if (matchPattern(scalar, m_ConstantInt(&value)))
    return value.getSExtValue();
  return std::nullopt;
}

SmallVector<Value> findDynamicSizes(OpBuilder &builder, Location location, Value tensor) {
  if (hasExtents(tensor))
    return getDynamicSizes(tensor);
  SmallVector<Value> sizes;
  for (int64_t axis = 0; axis < getTensorType(tensor).getRank(); ++axis)
    if (getTensorType(tensor).isDynamicDim(axis))
      sizes.push_back(DimOp::create(builder, location, tensor, axis));
  return sizes;
}

SmallVector<Value> getTensorOperands(Operation *op) {
  return llvm::filter_to_vector<6>(op->getOperands(), isTensor);
}

Value skipReshapes(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<ReshapeOp>())
    tensor = reshape.getInput();
  return tensor;
}

Extents withoutUnits(ArrayRef<Extent> extents) {
  return llvm::filter_to_vector<4>(extents, [](const Extent &extent) { return extent.fixed != 1; });
}

bool isUnitReshape(Operation *op) {
  auto reshape = dyn_cast_or_null<ReshapeOp>(op);
  return reshape && hasExtents(reshape.getInput()) &&
         withoutUnits(getExtents(reshape.getInput())) == withoutUnits(getExtents(reshape));
}

bool reducesRows(ReduceOp reduce) {
  RankedTensorType type = reduce.getInput().getType();
  ArrayRef<int64_t> axes = reduce.getAxes();
  for (int64_t axis = axes.front(); axis < type.getRank(); ++axis)
    if (type.getDimSize(axis) != 1 && !llvm::is_contained(axes, axis))
      return false;
  return true;
}

SmallVector<Value> getOperandsReadInStep(FusionOp fusion) {
  // The tensors that are only ever read at the position that is being written.
  Block *body = fusion.getBody();
  DenseSet<Value> inStep;
  auto isReadInStep = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<ScatterOp>(user))
      return use.getOperandNumber() == 0;
    // A row is written only after its reductions.
    if (auto reduce = dyn_cast<ReduceOp>(user))
      return fusion.getKind() == KernelKind::Rows &&
             withoutUnits(getExtents(reduce.getInput())) == withoutUnits(getExtents(fusion));
    // A scatter that skips its copy needs its input to be in memory as it is.
    bool keepsPosition =
        isa<ReshapeOp>(user) || (isa<MapOp>(user) && fusion.getKind() != KernelKind::Scatter);
    return isa<YieldOp>(user) || (keepsPosition && inStep.contains(user->getResult(0)));
  };
  // The uses of each tensor from outside, all of which go by its memory.
  llvm::MapVector<Value, SmallVector<OpOperand *>> uses;
  for (Operation &op : llvm::reverse(*body)) {
    if (op.getNumResults() == 1 && llvm::all_of(op.getUses(), isReadInStep))
      inStep.insert(op.getResult(0));
    for (OpOperand &use : op.getOpOperands())
      if (isTensor(use.get()) && use.get().getParentBlock() != body)
        uses[skipReshapes(use.get())].push_back(&use);
  }
  SmallVector<Value> operands;
  for (auto &[memory, list] : uses) {
    Value operand = list.front()->get();
    if (getTensorType(operand).getElementType() == fusion.getType().getElementType() &&
        llvm::all_of(list, [&](OpOperand *use) { return use->get() == operand && isReadInStep(*use); }))
      operands.push_back(operand);
  }
  return operands;
}

ConstantOp getSplatSource(Value tensor) {
  while (isa_and_nonnull<BroadcastOp, ReshapeOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  auto constant = tensor.getDefiningOp<ConstantOp>();
  return constant && constant.getType().getRank() == 0 ? constant : nullptr;
}

} // namespace sluice::prim
