#include "compiler/graph/prune/CutChecks.h"

#include "compiler/graph/Effects.h"
#include "compiler/graph/Frames.h"
#include "compiler/graph/NodeOrder.h"
#include "dialects/common/Warnings.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace sluice::graph {

/// Any path up to a source leaves as many loops as the node is in.
static bool isInLoop(NodeOp node) {
  int64_t loopsEntered = 0;
  for (DenseSet<Operation *> seen; node && seen.insert(node).second;) {
    loopsEntered += isOp(node, "Exit") ? 1 : 0;
    if (isOp(node, "Enter") && --loopsEntered < 0)
      return true;
    auto input = llvm::find_if_not(node->getOperands(), isBackEdge);
    node = input == node->operand_end() ? nullptr : (*input).getDefiningOp<NodeOp>();
  }
  return false;
}

LogicalResult checkFeeds(const Cut &cut) {
  for (Value feed : cut.feeds)
    if (auto node = feed.getDefiningOp<NodeOp>(); isInLoop(node))
      return emitNodeError(node) << "it is inside a loop, so it cannot be fed; feed what enters the loop";
  return success();
}

LogicalResult checkFedRefs(FuncOp entry, SignatureTable &signatures) {
  for (auto [name, argument] : llvm::zip_equal(entry.getInputsAttr().getAsValueRange<StringAttr>(),
                                               entry.getBody()->getArguments())) {
    llvm::SetVector<Value> refs;
    refs.insert(argument);
    for (size_t next = 0; next < refs.size(); ++next) {
      for (OpOperand &use : Value(refs[next]).getUses()) {
        auto node = dyn_cast<NodeOp>(use.getOwner());
        if (node && isRefForm(node) && use.getOperandNumber() == 0)
          refs.insert_range(node.getOutputs());
        else if (node && writesInput(node, use.getOperandNumber(), signatures))
          return emitNodeError(node)
                 << "it writes to '" << name << "', which entry '" << entry.getName()
                 << "' feeds; feed a read of the variable instead, or leave the write out";
      }
    }
  }
  return success();
}

void warnOfPrunedAssignments(StringRef entry, const Cut &cut, SignatureTable &signatures) {
  DenseSet<Operation *> needed =
      findNeeded(llvm::to_vector_of<Value>(llvm::concat<const Value>(cut.fetches, cut.targets)),
                 {llvm::from_range, cut.feeds});
  // The nodes of the loops that run, each with the number of loops that have been entered to reach it.
  SmallVector<std::pair<NodeOp, int>> pending;
  for (Operation *node : needed)
    if (isLoopMerge(cast<NodeOp>(node)))
      pending.emplace_back(cast<NodeOp>(node), 1);
  DenseSet<Operation *> seen;
  SmallVector<NodeOp> pruned;
  while (!pending.empty()) {
    auto [node, depth] = pending.pop_back_val();
    if (!seen.insert(node).second)
      continue;
    if (!needed.contains(node) && !node.getInputs().empty() && writesInput(node, 0, signatures))
      pruned.push_back(node);
    depth -= isOp(node, "Exit") ? 1 : 0;
    for (Operation *user : node->getUsers())
      if (auto next = dyn_cast<NodeOp>(user); next && depth > 0)
        pending.emplace_back(next, depth + (isOp(next, "Enter") ? 1 : 0));
  }
  llvm::sort(pruned, [](NodeOp a, NodeOp b) { return a->isBeforeInBlock(b); });
  for (NodeOp node : pruned)
    warn(node.getLoc(), "pruned-assignment")
        << "entry '" << entry << "' runs the loop that holds " << describeNode(node)
        << ", but nothing needs that assignment, so it is pruned and never happens; make a "
           "loop variable that the entry needs depend on it";
}

} // namespace sluice::graph
