#include "compiler/prim/distribute/Needs.h"

#include "compiler/prim/distribute/Checks.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

template <typename Key>
static std::optional<int64_t> findProcess(const DenseMap<Key, int64_t> &processes, Key key) {
  auto found = processes.find(key);
  return found == processes.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> Needs::getHome(Value value) const { return findProcess(homes, value); }
std::optional<int64_t> Needs::getOwner(Operation *check) const { return findProcess(owners, check); }

Needs::Needs(func::FuncOp function, int64_t processCount) {
  function.walk([&](Operation *op) { listSizes(op); });
  findHomes(function.front());
  CheckKinds kinds(function);
  function.walk([&](CheckOp check) { addCheck(check, kinds.guardsSizes(check)); });
  for (int64_t process = 0; process < processCount; ++process)
    enter(&function.front(), process);
  run(function.front().getTerminator(), 0);
  function.walk([&](Operation *op) {
    if (std::optional<int64_t> process = isa<CheckOp>(op) ? getOwner(op) : getProcess(op);
        process && !isMemoryEffectFree(op))
      run(op, *process);
  });
  propagate();
  // Some process has to run a check that is alone in its branch, and a loop that may never end.
  function.walk([&](Operation *op) {
    auto isRunBy = [&](int64_t process) { return runs(op, process); };
    if (!isa<CheckOp, scf::WhileOp>(op) || llvm::any_of(llvm::seq(processCount), isRunBy))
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

void Needs::setHome(Value value, std::optional<int64_t> process) {
  if (process)
    homes[value] = *process;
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
      setHome(target, memory.getDefiningOp() && !getHome(memory) ? getProcess(memory.getDefiningOp())
                                                                 : getHome(memory));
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
      if (std::optional<int64_t> origin = getHome(operand) ? getHome(operand) : findProcess(origins, operand))
        origins[op->getResult(0)] = *origin;
  } else {
    for (Value result : op->getResults())
      setHome(result, getProcess(op));
  }
}

void Needs::addCheck(CheckOp check, bool guardsSizes) {
  if (guardsSizes)
    sharedChecks[check->getBlock()].push_back(check);
  else
    owners[check] = origins.lookup(check.getCondition());
}

void Needs::enter(Block *block, int64_t process) {
  if (!entered.insert({block, process}).second)
    return;
  if (!isa<func::FuncOp>(block->getParentOp()))
    run(block->getParentOp(), process);
  for (Operation *check : sharedChecks.lookup(block))
    run(check, process);
}

void Needs::run(Operation *op, int64_t process) {
  if (!running.insert({op, process}).second)
    return;
  enter(op->getBlock(), process);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      enter(&block, process);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return need(loop.getConditionOp().getCondition(), process);
  for (Value operand : op->getOperands())
    need(operand, process);
}

void Needs::make(Value value, int64_t process) {
  if (!made.insert({value, process}).second)
    return;
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *op = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  unsigned number = argument ? argument.getArgNumber() : cast<OpResult>(value).getResultNumber();
  if (isa<func::FuncOp>(op))
    return;
  run(op, process);
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    need(branch.thenYield().getOperand(number), process);
    need(branch.elseYield().getOperand(number), process);
  }
  auto loop = dyn_cast<scf::WhileOp>(op);
  if (loop && argument && argument.getOwner() == loop.getBeforeBody()) {
    need(loop.getInits()[number], process);
    need(loop.getYieldOp().getOperand(number), process);
  } else if (loop) {
    need(loop.getConditionOp().getArgs()[number], process);
    made.insert({loop.getResult(number), process});
    made.insert({loop.getAfterArguments()[number], process});
  }
}

void Needs::propagate() {
  while (!pending.empty()) {
    auto [value, process] = pending.pop_back_val();
    int64_t home = getHome(value).value_or(process);
    make(value, home);
    if (home == process || llvm::is_contained(receivers[value], process))
      continue;
    receivers[value].push_back(process);
    if (isTensor(value))
      for (Value size : getDynamicSizes(value))
        need(size, process);
  }
}

} // namespace sluice
