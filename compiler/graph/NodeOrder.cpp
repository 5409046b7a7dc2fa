#include "compiler/graph/NodeOrder.h"

#include "compiler/graph/Frames.h"
#include "compiler/graph/Variables.h"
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

bool addsDepth(NodeOp node) {
  return !isView(node) && node.getOp() != "NoOp" && !isCustomGradient(node) &&
         (!node.getInputs().empty() || !node.getAfter().empty());
}

namespace {
/// Sorts topologically, with a priority queue so that the order depends on nothing but the graph.
class Sorter {
public:
  /// Units are added in the order of the file. `node` stands for the unit in messages.
  void addUnit(Unit unit, NodeOp node) {
    if (positions.try_emplace(unit, states.size()).second)
      states.push_back({unit, node});
  }

  void addEdge(Unit producer, Unit user) {
    states[positions.at(producer)].users.push_back(positions.at(user));
    ++states[positions.at(user)].waiting;
  }

  bool leads(Unit from, Unit to) const {
    DenseSet<size_t> reached;
    for (SmallVector<size_t> pending = {positions.at(from)}; !pending.empty();)
      if (size_t position = pending.pop_back_val(); reached.insert(position).second)
        llvm::append_range(pending, states[position].users);
    return reached.contains(positions.at(to));
  }

  FailureOr<SmallVector<Unit>> sort() {
    for (State &state : states)
      if (state.waiting == 0)
        makeReady(state);
    SmallVector<Unit> order;
    while (!ready.empty()) {
      const State &producer = states[ready.top().second];
      ready.pop();
      order.push_back(producer.unit);
      for (size_t position : producer.users) {
        State &user = states[position];
        user.depth = std::max(user.depth, producer.depth);
        if (--user.waiting == 0)
          makeReady(user);
      }
    }
    if (order.size() == states.size())
      return order;
    return emitNodeError(findNodeOnCycle()) << "it depends on itself, in a cycle that is not a loop";
  }

private:
  struct State {
    Unit unit;
    NodeOp node;
    SmallVector<size_t, 2> users;
    int64_t waiting = 0;
    int64_t depth = 0;
  };

  void makeReady(State &state) {
    state.depth += isa<Frame *>(state.unit) || addsDepth(state.node) ? 1 : 0;
    ready.emplace(state.depth, &state - states.data());
  }

  /// Every unit that still waits has an input that does too, so walking those must come round.
  NodeOp findNodeOnCycle() {
    DenseMap<size_t, size_t> awaited;
    size_t position = 0;
    for (auto [producer, state] : llvm::enumerate(states))
      for (size_t user : state.waiting > 0 ? state.users : ArrayRef<size_t>())
        awaited[position = user] = producer;
    for (DenseSet<size_t> seen; seen.insert(position).second;)
      position = awaited.at(position);
    return states[position].node;
  }

  using DepthAndPosition = std::pair<int64_t, size_t>;

  std::vector<State> states;
  DenseMap<Unit, size_t> positions;
  std::priority_queue<DepthAndPosition, std::vector<DepthAndPosition>, std::greater<>> ready;
};
} // namespace

using Edge = std::pair<NodeOp, NodeOp>;

/// The queue that a handle comes from by a plain path, or nothing.
static std::string findQueue(Value handle) {
  auto node = skipIdentities(handle).getDefiningOp<NodeOp>();
  while (node && (isOp(node, "Enter") || isOp(node, "Switch")) && !node.getInputs().empty())
    node = skipIdentities(node.getInputs().front()).getDefiningOp<NodeOp>();
  return node && isQueue(node) ? getVariableSymbol(node) : "";
}

/// A loop's back edge is the one kind of edge that may point to a later node, so it is left out.
static std::vector<Edge> listEdges(ArrayRef<NodeOp> nodes, const DenseSet<Value> &cut) {
  std::vector<Edge> edges;
  for (NodeOp node : nodes)
    for (Value input : node->getOperands())
      if (auto producer = input.getDefiningOp<NodeOp>();
          producer && !cut.contains(input) && !isBackEdge(input))
        edges.emplace_back(producer, node);
  return edges;
}

static LogicalResult appendInOrder(Frame *frame, DenseMap<Frame *, Sorter> &sorters,
                                   SmallVector<NodeOp> &order) {
  FailureOr<SmallVector<Unit>> units = sorters[frame].sort();
  if (failed(units))
    return failure();
  for (Unit unit : *units) {
    if (auto *node = dyn_cast<Operation *>(unit))
      order.push_back(cast<NodeOp>(node));
    else if (failed(appendInOrder(cast<Frame *>(unit), sorters, order)))
      return failure();
  }
  return success();
}

/// Each frame is sorted alone, and is one unit of its parent. `nodes` are in the order of the file.
static FailureOr<SmallVector<NodeOp>> orderInFrames(ArrayRef<NodeOp> nodes, const DenseSet<Value> &cut,
                                                    Frames &frames) {
  DenseMap<Frame *, Sorter> sorters;
  llvm::StringMap<SmallVector<NodeOp>> dequeues;
  for (NodeOp node : nodes) {
    Unit unit = node.getOperation();
    for (Frame *frame = frames.getFrame(node); frame; unit = std::exchange(frame, frame->parent))
      sorters[frame].addUnit(unit, node);
    if (std::optional<unsigned> input = findDequeuedInput(node))
      dequeues[findQueue(node.getInputs()[*input])].push_back(node);
  }
  auto getSorter = [&](Unit unit) -> Sorter & {
    return sorters[isa<Frame *>(unit) ? cast<Frame *>(unit)->parent
                                      : frames.getFrame(cast<Operation *>(unit))];
  };
  for (auto [producer, user] : listEdges(nodes, cut)) {
    auto [from, to] = frames.lift(producer, user);
    // A result that enters its own loop again closes a cycle.
    if (isa<Operation *>(from) && isOp(producer, "Exit"))
      from = to = frames.getFrame(producer);
    getSorter(from).addEdge(from, to);
  }
  // A dequeue may wait for an enqueue, so that goes first unless a path says otherwise.
  dequeues.erase("");
  for (NodeOp enqueue : llvm::make_filter_range(nodes, enqueues)) {
    for (NodeOp dequeue : dequeues.lookup(findQueue(enqueue.getInputs().front()))) {
      auto [from, to] = frames.lift(enqueue, dequeue);
      if (Sorter &sorter = getSorter(from); !sorter.leads(to, from) && !sorter.leads(from, to))
        sorter.addEdge(from, to);
    }
  }
  SmallVector<NodeOp> order;
  return failed(appendInOrder(&frames.getRoot(), sorters, order)) ? FailureOr<SmallVector<NodeOp>>() : order;
}

FailureOr<SmallVector<NodeOp>> orderNodes(FuncOp function, ValueRange roots, const DenseSet<Value> &cut) {
  DenseSet<Operation *> needed = findNeeded(roots, cut);
  auto nodes =
      llvm::filter_to_vector(function.getOps<NodeOp>(), [&](NodeOp node) { return needed.contains(node); });
  Sorter sorter;
  for (NodeOp node : nodes)
    sorter.addUnit(node.getOperation(), node);
  for (auto [producer, user] : listEdges(nodes, cut))
    sorter.addEdge(producer.getOperation(), user.getOperation());
  FailureOr<SmallVector<Unit>> units = sorter.sort();
  if (failed(units))
    return failure();
  auto order = llvm::map_to_vector(*units, [](Unit unit) { return cast<NodeOp>(cast<Operation *>(unit)); });

  Frames frames;
  if (failed(frames.find(order, cut)))
    return failure();
  for (Value root : roots) {
    auto node = root.getDefiningOp<NodeOp>();
    int depth = cut.contains(root) ? 0 : frames.getFrame(root)->depth;
    if (depth > 1 || (depth == 1 && !isLoopMerge(node)))
      return emitNodeError(node)
             << "it is inside a loop, so it cannot be fetched or run alone; name one of the "
                "loop's Exit nodes";
  }
  return frames.getAll().size() == 1 && llvm::none_of(nodes, enqueues) ? order
                                                                       : orderInFrames(nodes, cut, frames);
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
