#include "compiler/schedule/Lifetimes.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/prim/RuntimeOps.h"
#include "sluice_rt.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

/// One cache line, or a few registers.
static constexpr int64_t kMostBytesByValue = 64;

bool isSizeOp(Operation *op) { return isa<DimOp, CheckOp>(op) || isa<arith::ArithDialect>(op->getDialect()); }

bool changesState(Operation *op) {
  auto visit = [](Operation *inner) {
    auto call = dyn_cast<prim::CallOp>(inner);
    bool changes = isa<StoreOp>(inner) || (call && !call.getPure() && !calls(call, RuntimeOp::OnLists));
    return changes ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op->walk(visit).wasInterrupted();
}

llvm::SetVector<Value> getUsedValues(Operation *op) {
  llvm::SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}

int64_t getStaticBytes(Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  int64_t bytes = isList(tensor) ? 0 : getElementBytes(type.getElementType());
  for (int64_t size : type.getShape())
    if (!ShapedType::isDynamic(size) &&
        (llvm::MulOverflow(bytes, size, bytes) || bytes > SLUICE_TOO_MANY_BYTES))
      bytes = SLUICE_TOO_MANY_BYTES;
  return bytes;
}

bool passesByValue(Value tensor) {
  return !isList(tensor) && !isOnGpu(tensor) && getTensorType(tensor).hasStaticShape() &&
         getStaticBytes(tensor) <= kMostBytesByValue;
}

bool takesReference(OpOperand &use) {
  if (auto call = dyn_cast<prim::CallOp>(use.getOwner()))
    return llvm::is_contained(call.getOwned(), use.getOperandNumber());
  return isa<scf::WhileOp, scf::YieldOp, scf::ConditionOp>(use.getOwner()) && isTensor(use.get()) &&
         !passesByValue(use.get());
}

void Lifetimes::find(Block &block, ArrayRef<Value> given) {
  llvm::SetVector<Value> owned(given.begin(), given.end());
  owned.insert_range(llvm::make_filter_range(block.getArguments(), isTensor));
  DenseSet<Value> seen;
  for (Operation &op : llvm::reverse(block)) {
    auto isLastUse = [&](Value tensor) {
      return (tensor.getParentBlock() == &block || owned.contains(tensor)) && seen.insert(tensor).second;
    };
    SmallVector<Value> ending;
    for (Value value : getUsedValues(&op))
      if (isTensor(value) && isLastUse(skipReshapes(value)))
        ending.push_back(skipReshapes(value));
    auto branch = dyn_cast<scf::IfOp>(op);
    bool passesOn = branch && branch.elseBlock();
    if (!isa<FusionOp>(op))
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          find(inner, passesOn ? ArrayRef(ending) : ArrayRef<Value>());
    if (passesOn)
      inherited[&op] = std::exchange(ending, {});
    for (Value result : op.getResults())
      if (isTensor(result) && !isa<ReshapeOp>(op) && isLastUse(result))
        ending.push_back(result);
    if (!ending.empty())
      dying[&op] = std::move(ending);
  }
  unneeded[&block] = llvm::filter_to_vector<6>(owned, [&](Value tensor) { return !seen.contains(tensor); });
}

static bool isReadOnce(Value tensor, FusionOp fusion) {
  int64_t reads = 0;
  visitUsedValuesDefinedAbove(fusion.getRegion(), fusion.getRegion(), [&](OpOperand *use) {
    reads += skipReshapes(use->get()) == skipReshapes(tensor) ? 1 : 0;
  });
  return reads == 1 && tensor.getParentBlock() != fusion.getBody() && !isOnGpu(tensor);
}

static Value skipOwnReshapes(Value tensor, FusionOp fusion) {
  while (tensor.hasOneUse() && tensor.getParentBlock() == fusion.getBody() &&
         tensor.getDefiningOp<ReshapeOp>())
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

/// Whether `slice` takes exactly the part of its input that `part` is of the concat's result.
static bool liesAlike(SliceOp slice, ConcatOp concat, Value part, int64_t start) {
  size_t axis = concat.getAxis();
  auto getRow = [&](Value tensor) { return getTensorType(tensor).getShape().drop_front(axis); };
  if (slice.getType().getRank() != concat.getType().getRank() || ShapedType::isDynamicShape(getRow(concat)))
    return false;
  Extents others = getExtents(slice);
  others[axis] = getExtents(slice.getInput())[axis];
  return others == getExtents(slice.getInput()) && getRow(slice.getInput()) == getRow(concat) &&
         getRow(slice) == getRow(part) && getKnownInteger(slice.getStarts()[axis]) == start &&
         llvm::all_of(slice.getStrides(), [](int64_t stride) { return stride == 1; });
}

Value findHolder(FusionOp fusion) {
  if (fusion.getKind() != KernelKind::Concat)
    return {};
  ConcatOp concat = *fusion.getOps<ConcatOp>().begin();
  int64_t start = 0;
  for (Value part : concat.getInputs()) {
    auto slice = skipOwnReshapes(part, fusion).getDefiningOp<SliceOp>();
    if (slice && slice->hasOneUse() && liesAlike(slice, concat, part, start) &&
        isReadOnce(slice.getInput(), fusion))
      return slice.getInput();
    if (getTensorType(part).isDynamicDim(concat.getAxis()))
      break;
    start += getTensorType(part).getDimSize(concat.getAxis());
  }
  return {};
}

/// The first input of a concat also serves, if it lies in memory just as the start of the result will.
static SmallVector<Value> findAppendedTo(FusionOp fusion) {
  if (Value holder = findHolder(fusion))
    return {holder};
  ConcatOp concat = *fusion.getOps<ConcatOp>().begin();
  Value first = skipOwnReshapes(concat.getInputs().front(), fusion);
  if (!concat.isLeading() || !isReadOnce(first, fusion))
    return {};
  return {first};
}

SmallVector<Value> getOverwritableOperands(FusionOp fusion) {
  if (fusion.getKind() == KernelKind::Concat)
    return findAppendedTo(fusion);
  if (llvm::is_contained({KernelKind::Scan, KernelKind::Chain, KernelKind::Cudnn, KernelKind::Attention},
                         fusion.getKind()))
    return {};
  return getOperandsReadInStep(fusion);
}

} // namespace sluice
