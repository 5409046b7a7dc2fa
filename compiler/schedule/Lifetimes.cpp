#include "compiler/schedule/Lifetimes.h"

#include "dialects/common/ElementTypes.h"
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
    bool changes = isa<StoreOp>(inner) || (call && !call.getPure() && !call.getCallee().starts_with("list_"));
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
  return !isList(tensor) && getTensorType(tensor).hasStaticShape() &&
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

SmallVector<Value> getOverwritableOperands(FusionOp fusion) {
  if (fusion.getKind() == KernelKind::Concat || fusion.getKind() == KernelKind::Scan)
    return {};
  // The tensors that are only ever read at the position that is being written.
  Block *body = fusion.getBody();
  DenseSet<Value> inStep;
  auto isReadInStep = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<ScatterOp>(user))
      return use.getOperandNumber() == 0;
    // A scatter that skips its copy needs its input to be in memory as it is.
    bool keepsPosition =
        isa<ReshapeOp>(user) || (isa<MapOp>(user) && fusion.getKind() != KernelKind::Scatter);
    return isa<prim::YieldOp>(user) || (keepsPosition && inStep.contains(user->getResult(0)));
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

} // namespace sluice
