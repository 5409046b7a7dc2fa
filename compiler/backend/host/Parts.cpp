#include "compiler/backend/host/Parts.h"

#include "dialects/exec/ExecOps.h"

using namespace mlir;

namespace sluice::host {

static constexpr int64_t kOpsInPart = 300;

Parts::Parts(Block &entry) {
  cut(entry);
  assign(entry, nullptr);
  auto addSlots = [&](ValueRange values) {
    for (Value value : values)
      if (!isa<exec::TokenType, exec::ContextType>(value.getType()) &&
          !isa_and_nonnull<arith::ConstantOp, exec::WeightsOp>(value.getDefiningOp()) &&
          !isUsedOnlyInOwnPart(value))
        slots.try_emplace(value, slots.size());
  };
  entry.walk([&](Operation *op) {
    addSlots(op->getResults());
    for (Region &region : op->getRegions())
      addSlots(region.getArguments());
  });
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
