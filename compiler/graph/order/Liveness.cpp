#include "compiler/graph/order/Liveness.h"

#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

/// The first value that a condition is a copy of, so that Switches which test the same one are known to
/// agree.
static Value findSource(Value condition) {
  while (auto node = condition.getDefiningOp<NodeOp>()) {
    if (isIdentity(node) && node.getOp() != "Snapshot")
      condition = node.getInputs()[cast<OpResult>(condition).getResultNumber()];
    else if (isOp(node, "Switch") || isConstantEnter(node))
      condition = node.getInputs().front();
    else
      break;
  }
  return condition;
}

Predicate Liveness::of(Unit unit) const {
  auto *node = dyn_cast<Operation *>(unit);
  return node ? nodes.at(node) : ofLoop(cast<Frame *>(unit)).runs;
}

Predicate Liveness::allInputs(NodeOp node) {
  Predicate all = kAlways;
  for (Value input : llvm::concat<Value>(ValueRange(node.getInputs()), ValueRange(node.getAfter())))
    all = predicates.both(all, of(input));
  return all;
}

void Liveness::computeNode(NodeOp node, Frame &frame, bool hasFlags) {
  Predicate live = kAlways;
  if (isLoopMerge(node)) {
    live = hasFlags ? predicates.get(node.getDone()) : kAlways;
  } else if (isOp(node, "Merge")) {
    live = kNever;
    for (Value input : node.getInputs())
      live = predicates.either(live, of(input));
  } else if (node.getOp() != "ControlTrigger") {
    live = allInputs(node);
  }
  if (hasFlags && isOp(node, "Enter") && !isConstantEnter(node))
    live = predicates.both(live, predicates.get(frame.enters.front().getDone()));
  live = predicates.both(live, loops[&frame].runs);

  nodes[node] = live;
  for (Value result : node->getResults())
    values[result] = live;
  if (!isOp(node, "Switch"))
    return;
  Predicate holds = predicates.get(findSource(node.getInputs()[1]));
  values[node.getResult(0)] = predicates.both(live, predicates.negate(holds));
  values[node.getResult(1)] = predicates.both(live, holds);
}

void Liveness::computeUnits(Frame &frame, bool hasFlags) {
  for (Unit unit : frame.units) {
    if (auto *node = dyn_cast<Operation *>(unit))
      computeNode(cast<NodeOp>(node), frame, hasFlags);
    else
      computeLoop(*cast<Frame *>(unit));
  }
}

/// Assumes that the loop is ordinary, and gives `kNever` if it turns out not to be.
Predicate Liveness::findRepeat(Frame &frame) {
  Predicate runs = loops[&frame].runs;
  auto startsVariable = [&](NodeOp enter) {
    auto isMerge = [](Operation *user) { return isa<NodeOp>(user) && isLoopMerge(cast<NodeOp>(user)); };
    return allInputs(enter) == runs && llvm::all_of(enter->getUsers(), isMerge);
  };
  if (frame.merges.empty() || runs == kNever || flagged.contains(&frame) ||
      !llvm::all_of(frame.enters,
                    [&](NodeOp enter) { return isConstantEnter(enter) || startsVariable(enter); }))
    return kNever;
  computeUnits(frame, /*hasFlags=*/false);
  Predicate continues = of(getLoopVariable(frame.merges.front()).next.getDone());
  Predicate repeats = predicates.restrict(continues, runs);
  if (repeats <= kAlways ||
      std::max(predicates.getChoice(repeats).whenTrue, predicates.getChoice(repeats).whenFalse) > kAlways)
    return kNever;
  Predicate leaves = predicates.both(runs, predicates.negate(repeats));
  auto goesRound = [&](NodeOp merge) {
    auto [enter, next, enterIndex] = getLoopVariable(merge);
    return of(next.getDone()) == continues && !isConstantEnter(enter);
  };
  return llvm::all_of(frame.merges, goesRound) &&
                 llvm::all_of(frame.exits, [&](NodeOp exit) { return of(exit.getDone()) == leaves; })
             ? repeats
             : kNever;
}

/// Whether a node computes something although none of `needVariables` is live. It adds those that need one.
static bool worksWithoutVariables(Frame &frame, DenseSet<Operation *> &needVariables) {
  auto needsVariable = [&](Value input) { return needVariables.contains(input.getDefiningOp()); };
  for (Unit unit : frame.units) {
    if (auto *inner = dyn_cast<Frame *>(unit)) {
      if (worksWithoutVariables(*inner, needVariables))
        return true;
      continue;
    }
    auto node = cast<NodeOp>(cast<Operation *>(unit));
    bool needsOne = llvm::any_of(node->getOperands().drop_back(node.getOrdered().size()), needsVariable);
    if (isOp(node, "Merge") && !isLoopMerge(node))
      needsOne = llvm::all_of(node.getInputs(), needsVariable);
    if (needsOne && node.getOp() != "ControlTrigger")
      needVariables.insert(node);
    else if (!isView(node) && !needVariables.contains(node))
      return true;
  }
  return false;
}

void Liveness::computeLoop(Frame &frame) {
  Predicate anyEnters = kNever;
  // In the loops that TensorFlow builds, nothing happens unless the variables are live.
  DenseSet<Operation *> needVariables;
  for (NodeOp enter : llvm::make_filter_range(frame.enters, std::not_fn(isConstantEnter)))
    needVariables.insert(enter);
  bool constantsCount = needVariables.empty() || worksWithoutVariables(frame, needVariables);
  for (NodeOp enter : frame.enters)
    if (constantsCount || !isConstantEnter(enter))
      anyEnters = predicates.either(anyEnters, allInputs(enter));
  loops[&frame].runs = predicates.both(anyEnters, loops.at(frame.parent).runs);

  Predicate repeats = findRepeat(frame);
  if (repeats == kNever) {
    flagged.insert(&frame);
    computeUnits(frame, /*hasFlags=*/true);
  }
  LoopLiveness &loop = loops[&frame];
  loop.repeats = repeats;
  for (NodeOp exit : frame.exits)
    values[exit.getResult(0)] = values[exit.getDone()] =
        repeats == kNever ? predicates.both(loop.runs, predicates.get(exit.getDone())) : loop.runs;
}

LogicalResult Liveness::compute(FuncOp entry, Frames &frames) {
  for (Frame &frame : frames.getAll())
    loops[&frame] = {};
  computeUnits(frames.getRoot(), /*hasFlags=*/false);
  return checkLimits(entry);
}

LogicalResult Liveness::checkLimits(FuncOp entry) const {
  if (!predicates.hasOverflowed())
    return success();
  return emitError(entry.getLoc()) << "the conditions of entry '" << entry.getName()
                                   << "' are nested too deeply, or combined in too many ways";
}

} // namespace sluice::graph
