#include "compiler/graph/NodeOrder.h"

#include "dialects/graph/Nodes.h"

#include <queue>

using namespace mlir;

namespace sluice::graph {

DenseSet<Operation *> findNeeded(ValueRange roots, const DenseSet<Value> &cut) {
  DenseSet<Operation *> needed;
  SmallVector<Value> pending(roots);
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    Operation *producer = value.getDefiningOp();
    if (producer && !cut.contains(value) && needed.insert(producer).second)
      llvm::append_range(pending, producer->getOperands());
  }
  return needed;
}

/// Views and no-ops do no work, so they are no deeper than their inputs.
static bool addsDepth(NodeOp node) {
  StringRef op = node.getOp();
  op.consume_front("Ref");
  bool sharesBuffer = (isIdentity(node) && op != "Snapshot") ||
                      llvm::is_contained<StringRef>({"Reshape", "ExpandDims", "Squeeze", "Switch", "Merge",
                                                     "Enter", "Exit", "NextIteration", "NoOp"},
                                                    op);
  return !sharesBuffer && node->getNumOperands() > 0;
}

namespace {
/// Sorts topologically, with a priority queue so that the order depends on nothing but the graph.
class Sorter {
public:
  Sorter(FuncOp function, ValueRange roots, const DenseSet<Value> &cut) : cut(cut) {
    DenseSet<Operation *> needed = findNeeded(roots, cut);
    for (NodeOp node : function.getOps<NodeOp>()) {
      if (!needed.contains(node))
        continue;
      positions[node] = states.size();
      states.push_back({node});
    }
  }

  FailureOr<SmallVector<NodeOp>> sort() {
    for (State &state : states) {
      state.waiting =
          llvm::count_if(state.node->getOperands(), [&](Value input) { return isAwaited(input); });
      if (state.waiting == 0)
        makeReady(state);
    }
    SmallVector<NodeOp> order;
    while (!ready.empty()) {
      State &state = states[ready.top().second];
      ready.pop();
      order.push_back(state.node);
      releaseUsers(state);
    }
    if (order.size() == states.size())
      return order;
    return emitNodeError(findNodeOnCycle()) << "it depends on itself, in a cycle that is not a loop";
  }

private:
  struct State {
    NodeOp node;
    int64_t waiting = 0;
    int64_t depth = 0;
  };

  /// A loop's back edge is the one kind of edge that may point to a later node.
  bool isAwaited(Value input) const {
    auto producer = input.getDefiningOp<NodeOp>();
    return producer && !cut.contains(input) && !producer.getOp().ends_with("NextIteration");
  }

  void makeReady(State &state) {
    state.depth += addsDepth(state.node) ? 1 : 0;
    ready.emplace(state.depth, positions.at(state.node));
  }

  void releaseUsers(const State &producer) {
    for (OpOperand &use : producer.node->getUses()) {
      auto position = positions.find(use.getOwner());
      if (position == positions.end() || !isAwaited(use.get()))
        continue;
      State &user = states[position->second];
      user.depth = std::max(user.depth, producer.depth);
      if (--user.waiting == 0)
        makeReady(user);
    }
  }

  /// Every node that still waits has an input that does too, so walking those must come round.
  NodeOp findNodeOnCycle() {
    NodeOp node = llvm::find_if(states, [](const State &state) { return state.waiting > 0; })->node;
    auto isStuck = [&](Value input) {
      return isAwaited(input) && states[positions.at(input.getDefiningOp())].waiting > 0;
    };
    for (DenseSet<Operation *> seen; seen.insert(node).second;)
      node = (*llvm::find_if(node->getOperands(), isStuck)).getDefiningOp<NodeOp>();
    return node;
  }

  using DepthAndPosition = std::pair<int64_t, size_t>;

  const DenseSet<Value> &cut;
  std::vector<State> states;
  DenseMap<Operation *, size_t> positions;
  std::priority_queue<DepthAndPosition, std::vector<DepthAndPosition>, std::greater<>> ready;
};
} // namespace

FailureOr<SmallVector<NodeOp>> orderNodes(FuncOp function, ValueRange roots, const DenseSet<Value> &cut) {
  return Sorter(function, roots, cut).sort();
}

void eraseUnneeded(FuncOp function) {
  DenseSet<Operation *> needed = findNeeded(function.getBody()->getTerminator()->getOperands());
  SmallVector<Operation *> unneeded;
  for (Operation &node : function.getBody()->without_terminator()) {
    if (needed.contains(&node))
      continue;
    node.dropAllReferences();
    unneeded.push_back(&node);
  }
  for (Operation *node : unneeded)
    node->erase();
}

} // namespace sluice::graph
