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

/// The first input of a concat, if that lies in memory just as the start of the result will.
static SmallVector<Value> findAppendedTo(FusionOp fusion) {
  ConcatOp concat = *fusion.getOps<ConcatOp>().begin();
  Value first = concat.getInputs().front();
  while (first.hasOneUse() && first.getParentBlock() == fusion.getBody() && first.getDefiningOp<ReshapeOp>())
    first = first.getDefiningOp()->getOperand(0);
  int64_t reads = 0;
  visitUsedValuesDefinedAbove(fusion.getRegion(), fusion.getRegion(), [&](OpOperand *use) {
    reads += skipReshapes(use->get()) == skipReshapes(first) ? 1 : 0;
  });
  if (!concat.isLeading() || reads != 1 || first.getParentBlock() == fusion.getBody() || isOnGpu(first))
    return {};
  return {first};
}

SmallVector<Value> getOverwritableOperands(FusionOp fusion) {
  if (fusion.getKind() == KernelKind::Concat)
    return findAppendedTo(fusion);
  if (fusion.getKind() == KernelKind::Scan || fusion.getKind() == KernelKind::Chain)
    return {};
  return getOperandsReadInStep(fusion);
}

} // namespace sluice
