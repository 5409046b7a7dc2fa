#include "compiler/distribute/Needs.h"

#include "compiler/distribute/Checks.h"
#include "dialects/common/Ranks.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

template <typename Key>
static std::optional<int64_t> findRank(const DenseMap<Key, int64_t> &ranks, Key key) {
  auto found = ranks.find(key);
  return found == ranks.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> Needs::getHome(Value value) const { return findRank(homes, value); }
std::optional<int64_t> Needs::getOwner(Operation *check) const { return findRank(owners, check); }

Needs::Needs(func::FuncOp function, int64_t rankCount) {
  function.walk([&](Operation *op) { listSizes(op); });
  findHomes(function.front());
  CheckKinds kinds(function);
  function.walk([&](CheckOp check) { addCheck(check, kinds.guardsSizes(check)); });
  for (int64_t rank = 0; rank < rankCount; ++rank)
    enter(&function.front(), rank);
  run(function.front().getTerminator(), 0);
  function.walk([&](Operation *op) {
    if (std::optional<int64_t> rank = isa<CheckOp>(op) ? getOwner(op) : getRank(op);
        rank && !isMemoryEffectFree(op))
      run(op, *rank);
  });
  propagate();
  // Some rank has to run a check that is alone in its branch, and a loop that may never end.
  function.walk([&](Operation *op) {
    auto isRunBy = [&](int64_t rank) { return runs(op, rank); };
    if (!isa<CheckOp, scf::WhileOp>(op) || llvm::any_of(llvm::seq(rankCount), isRunBy))
      return;
    run(op, isa<CheckOp>(op) ? origins.lookup(op->getOperand(0)) : 0);
    propagate();
  });
}

/// A receiver has to know the sizes first, so a tensor that does not list its own is never sent as it is.
void Needs::listSizes(Operation *op) {
  if (!op->hasTrait<OpTrait::IsTerminator>() && !isa<scf::WhileOp>(op))
    return;
  OpBuilder builder(op);
  for (OpOperand &use : op->getOpOperands()) {
    Value tensor = use.get();
    if (isTensor(tensor) && !hasExtents(tensor) && !tensor.getDefiningOp<UndefinedOp>())
      use.set(ReshapeOp::create(builder, tensor.getLoc(), tensor.getType(), tensor,
                                findDynamicSizes(builder, tensor.getLoc(), tensor)));
  }
}

void Needs::setHome(Value value, std::optional<int64_t> rank) {
  if (rank)
    homes[value] = *rank;
}

void Needs::findHomes(Block &block) {
  for (Operation &op : block)
    findHome(&op);
}

/// A tensor that a branch or a loop passes on stays where it has been computed.
void Needs::findHome(Operation *op) {
  auto passOn = [&](ValueRange sources, ValueRange targets) {
    for (auto [source, target] : llvm::zip_equal(sources, targets)) {
      if (!isTensor(source) || getHome(target))
        continue;
      Value memory = skipReshapes(source);
      setHome(target,
              memory.getDefiningOp() && !getHome(memory) ? getRank(memory.getDefiningOp()) : getHome(memory));
    }
  };
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    passOn(loop.getYieldOp().getResults(), loop.getBeforeArguments());
    findHomes(*loop.getBeforeBody());
    passOn(loop.getConditionOp().getArgs(), loop.getAfterArguments());
    passOn(loop.getConditionOp().getArgs(), loop.getResults());
    findHomes(*loop.getAfterBody());
  } else if (isa<scf::IfOp>(op)) {
    for (Region &region : op->getRegions()) {
      for (Block &block : region) {
        findHomes(block);
        passOn(block.getTerminator()->getOperands(), op->getResults());
      }
    }
  } else if (isa<DimOp, ExtractOp>(op) || (isa<ReshapeOp>(op) && !hasExtents(op->getOperand(0)))) {
    setHome(op->getResult(0), getHome(skipReshapes(op->getOperand(0))));
  } else if (isArithmetic(op)) {
    for (Value operand : op->getOperands())
      if (std::optional<int64_t> origin = getHome(operand) ? getHome(operand) : findRank(origins, operand))
        origins[op->getResult(0)] = *origin;
  } else {
    for (Value result : op->getResults())
      setHome(result, getRank(op));
  }
}

void Needs::addCheck(CheckOp check, bool guardsSizes) {
  if (guardsSizes)
    sharedChecks[check->getBlock()].push_back(check);
  else
    owners[check] = origins.lookup(check.getCondition());
}

void Needs::enter(Block *block, int64_t rank) {
  if (!entered.insert({block, rank}).second)
    return;
  if (!isa<func::FuncOp>(block->getParentOp()))
    run(block->getParentOp(), rank);
  for (Operation *check : sharedChecks.lookup(block))
    run(check, rank);
}

void Needs::run(Operation *op, int64_t rank) {
  if (!running.insert({op, rank}).second)
    return;
  enter(op->getBlock(), rank);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      enter(&block, rank);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return need(loop.getConditionOp().getCondition(), rank);
  for (Value operand : op->getOperands())
    need(operand, rank);
}

void Needs::make(Value value, int64_t rank) {
  if (!made.insert({value, rank}).second)
    return;
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *op = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  unsigned number = argument ? argument.getArgNumber() : cast<OpResult>(value).getResultNumber();
  if (isa<func::FuncOp>(op))
    return;
  run(op, rank);
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    need(branch.thenYield().getOperand(number), rank);
    need(branch.elseYield().getOperand(number), rank);
  }
  auto loop = dyn_cast<scf::WhileOp>(op);
  if (loop && argument && argument.getOwner() == loop.getBeforeBody()) {
    need(loop.getInits()[number], rank);
    need(loop.getYieldOp().getOperand(number), rank);
  } else if (loop) {
    need(loop.getConditionOp().getArgs()[number], rank);
    made.insert({loop.getResult(number), rank});
    made.insert({loop.getAfterArguments()[number], rank});
  }
}

void Needs::propagate() {
  while (!pending.empty()) {
    auto [value, rank] = pending.pop_back_val();
    int64_t home = getHome(value).value_or(rank);
    make(value, home);
    if (home == rank || llvm::is_contained(receivers[value], rank))
      continue;
    receivers[value].push_back(rank);
    if (isTensor(value))
      for (Value size : getDynamicSizes(value))
        need(size, rank);
  }
}

} // namespace sluice
