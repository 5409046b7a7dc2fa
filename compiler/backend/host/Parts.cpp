#include "compiler/backend/host/Parts.h"

#include "dialects/exec/ExecOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace sluice::host {

static constexpr int64_t kOpsInPart = 300;
static constexpr unsigned kMostCarriedInRegisters = 128;

bool carriesInFrame(Operation *op) {
  return isa<scf::IfOp, scf::WhileOp>(op) &&
         std::max(op->getNumOperands(), op->getNumResults()) > kMostCarriedInRegisters;
}

Parts::Parts(Block &entry) {
  cut(entry);
  assign(entry, nullptr);
  entry.walk([&](Operation *op) {
    if (carriesInFrame(op))
      addCarriedSlots(op);
  });
  auto isShared = [&](Value value) {
    return !isUsedOnlyInOwnPart(value) || llvm::any_of(value.getUsers(), [](Operation *user) {
      return carriesInFrame(user->hasTrait<OpTrait::IsTerminator>() ? user->getParentOp() : user);
    });
  };
  auto addSlots = [&](ValueRange values) {
    for (Value value : values)
      if (!isa<exec::TokenType, exec::ContextType>(value.getType()) &&
          !isa_and_nonnull<arith::ConstantOp, exec::WeightsOp>(value.getDefiningOp()) && isShared(value))
        addSlot(value);
  };
  entry.walk([&](Operation *op) {
    addSlots(op->getResults());
    for (Region &region : op->getRegions())
      addSlots(region.getArguments());
  });
}

void Parts::addSlot(Value value) {
  if (slots.try_emplace(value, slotCount).second)
    ++slotCount;
}

/// A loop's condition passes the same values to the body and out of the loop, so those share their slots.
void Parts::addCarriedSlots(Operation *op) {
  for (Value result : op->getResults())
    addSlot(result);
  auto loop = dyn_cast<scf::WhileOp>(op);
  if (!loop)
    return;
  for (Value argument : loop.getBeforeArguments())
    addSlot(argument);
  for (auto [argument, result] : llvm::zip_equal(loop.getAfterArguments(), loop.getResults()))
    slots.insert({argument, slots.lookup(result)});
}

int64_t Parts::cut(Block &block) {
  SmallVector<int64_t> weights;
  for (Operation &op : block.without_terminator()) {
    weights.push_back(1);
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        weights.back() += cut(inner);
  }
  if (int64_t total = llvm::sum_of(weights); total <= kOpsInPart)
    return total;
  Operation *first = nullptr;
  int64_t room = 0;
  int64_t count = 0;
  for (auto [op, weight] : llvm::zip_equal(block.without_terminator(), weights)) {
    if (weight > room) {
      first = &op;
      room = kOpsInPart;
      ++count;
    }
    room -= weight;
    parts[&op] = first;
  }
  return count;
}

void Parts::assign(Block &block, Operation *part) {
  for (Operation &op : block) {
    Operation *own = parts.try_emplace(&op, part).first->second;
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        assign(inner, own);
  }
}

Operation *Parts::getPart(Value value) const {
  return getPart(value.getDefiningOp() ? value.getDefiningOp() : value.getParentBlock()->getParentOp());
}

bool Parts::isUsedOnlyInOwnPart(Value value) const {
  return llvm::all_of(value.getUsers(), [&](Operation *user) { return getPart(user) == getPart(value); });
}

std::optional<int64_t> Parts::findSlot(Value value) const {
  auto found = slots.find(value);
  return found == slots.end() ? std::nullopt : std::optional(found->second);
}

} // namespace sluice::host
