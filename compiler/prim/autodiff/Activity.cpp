#include "compiler/prim/autodiff/Activity.h"

#include "compiler/prim/builder/Folding.h"
#include "dialects/prim/RuntimeOps.h"
#include "dialects/prim/Sizes.h"
#include "runtime/ops/ListKinds.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::autodiff {

static bool isAnyList(Value value) { return isTensor(value) && isList(value); }

static bool canHaveGradient(Value value) {
  return isTensor(value) && isa<FloatType, ComplexType, ListType>(getTensorType(value).getElementType());
}

bool passesGradient(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (auto map = dyn_cast<MapOp>(op))
    return !llvm::is_contained({Function::Floor, Function::Ceil, Function::Round, Function::Bitcast},
                               map.getFunction());
  if (auto watch = dyn_cast<WatchOp>(op))
    return !watch.getStops();
  return !isa<RuleOp>(op) || operand.getOperandNumber() > 0;
}

void Activity::addEdge(Operation *user, Value from, Value to) {
  if (canHaveGradient(from) && canHaveGradient(to))
    edges.push_back({from, to, user});
}

void Activity::addFlow(Operation *user, ValueRange from, ValueRange to) {
  for (auto [source, target] : llvm::zip_equal(from, to)) {
    addEdge(user, source, target);
    if (isAnyList(source))
      lists.unionSets(source, target);
  }
}

void Activity::addCall(prim::CallOp call) {
  StringRef callee = call.getCallee();
  ValueRange inputs = call.getInputs();
  if (callee == "list_new") {
    std::optional<HostTensor> flags = getKnownValue(inputs[1], 1);
    if (flags && (flags->getInteger(0) & runtime::kChangesInPlace))
      madeInPlace.push_back(call.getResult(0));
    return;
  }
  if (callee == "list_gradient" || callee == "list_shadow") {
    lists.unionSets(inputs[0], call.getResult(0));
    return;
  }
  if (callee == "list_zeros_like")
    return;
  if ((callee == "list_set" || callee == "list_push") && isAnyList(inputs[1]))
    nested.emplace_back(inputs[0], inputs[1]);
  if ((callee == "list_get" || callee == "list_pop") && isAnyList(call.getResults().back()))
    nested.emplace_back(inputs[0], call.getResults().back());
  if (llvm::is_contained(call.getOwned(), 0) && isAnyList(inputs[0]))
    lists.unionSets(inputs[0], call.getResult(0));
  for (Value input : inputs)
    for (Value result : call.getResults())
      addEdge(call, input, result);
  // Without results, an op on a list writes into it. With only the list as its input, it writes nothing new.
  if (call.getNumResults() == 0 && calls(call, RuntimeOp::OnLists))
    addEdge(call, inputs[canHaveGradient(inputs[1]) ? 1 : 0], inputs[0]);
}

void Activity::addEdges(Operation *op) {
  if (auto call = dyn_cast<prim::CallOp>(op)) {
    addCall(call);
  } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
    for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()})
      addFlow(yield, yield.getOperands(), branch.getResults());
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    scf::ConditionOp test = loop.getConditionOp();
    addFlow(loop, loop.getInits(), loop.getBeforeArguments());
    addFlow(loop.getYieldOp(), loop.getYieldOp().getOperands(), loop.getBeforeArguments());
    addFlow(test, test.getArgs(), loop.getAfterArguments());
    addFlow(test, test.getArgs(), loop.getResults());
  } else if (auto custom = dyn_cast<CustomGradientOp>(op)) {
    for (Value input : custom.getInputs())
      for (Value result : custom.getResults())
        addEdge(op, input, result);
  } else if (op->hasTrait<SizedResult>()) {
    for (OpOperand &operand : op->getOpOperands())
      if (passesGradient(operand))
        addEdge(op, operand.get(), op->getResult(0));
  }
}

void Activity::classifyLists() {
  for (bool hasMerged = true; std::exchange(hasMerged, false);) {
    DenseMap<Value, Value> items;
    for (auto [list, item] : nested) {
      Value other = items.try_emplace(lists.getOrInsertLeaderValue(list), item).first->second;
      hasMerged |= !lists.isEquivalent(other, item);
      lists.unionSets(other, item);
    }
  }
  for (Value list : madeInPlace)
    inPlace.insert(lists.getOrInsertLeaderValue(list));
}

Value Activity::getNode(Value value) const {
  auto leader = lists.findLeader(value);
  return leader != lists.member_end() && inPlace.contains(*leader) ? *leader : value;
}

DenseSet<Value> Activity::findReached(ValueRange roots, Value Edge::*near, Value Edge::*far) const {
  DenseMap<Value, SmallVector<Value, 2>> neighbours;
  for (const Edge &edge : edges)
    neighbours[getNode(edge.*near)].push_back(getNode(edge.*far));
  DenseSet<Value> reached(roots.begin(), roots.end());
  for (SmallVector<Value> pending(roots); !pending.empty();)
    for (Value next : neighbours[pending.pop_back_val()])
      if (reached.insert(next).second)
        pending.push_back(next);
  return reached;
}

Activity::Activity(GradientOp request) {
  for (Operation &op : llvm::make_range(request->getBlock()->begin(), request->getIterator()))
    op.walk([&](Operation *inner) { addEdges(inner); });
  classifyLists();
  // Passing a handle on moves no numbers.
  llvm::erase_if(edges, [&](const Edge &edge) {
    bool isCall = isa<prim::CallOp>(edge.op);
    return changesInPlace(edge.from) && changesInPlace(edge.to) && (!isCall || edge.from != edge.to);
  });

  DenseSet<Value> useful = findReached(request.getYs(), &Edge::to, &Edge::from);
  for (Value varied : findReached(request.getXs(), &Edge::from, &Edge::to))
    if (useful.contains(varied) && canHaveGradient(varied))
      active.insert(varied);
  for (Edge &edge : edges) {
    // A write also hides what was there before, so it counts even if its own numbers are not active.
    bool isOverwrite = edge.op->getNumResults() == 0 && changesInPlace(edge.to);
    if (!active.contains(getNode(edge.to)) || (!active.contains(getNode(edge.from)) && !isOverwrite))
      continue;
    activeOps.insert(edge.op);
    for (Operation *op = edge.op; op->getBlock() != request->getBlock();) {
      op = op->getParentOp();
      activeOps.insert(op);
      if (isActive(edge.from) && !op->isAncestor(edge.from.getParentBlock()->getParentOp()))
        captured[op].insert(edge.from);
    }
  }
}

ArrayRef<Value> Activity::getCaptured(Operation *op) const {
  auto found = captured.find(op);
  return found == captured.end() ? ArrayRef<Value>() : found->second.getArrayRef();
}

} // namespace sluice::autodiff
