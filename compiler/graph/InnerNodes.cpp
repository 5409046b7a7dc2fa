#include "compiler/graph/InnerNodes.h"

#include "compiler/graph/Implementations.h"
#include "compiler/graph/NodeOrder.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

std::string InnerNode::getPath() const {
  std::string path;
  for (NodeOp call : calls)
    path += (calls.front() == call ? getNodePath(call) : call.getName().str()) + "/";
  return path + NodeOp(node).getName().str();
}

/// Whether the node may be dead, or in a loop.
static bool isConditional(NodeOp node) {
  return llvm::any_of(findNeeded(node.getDone()), [](Operation *op) {
    return isOp(cast<NodeOp>(op), "Switch") || isOp(cast<NodeOp>(op), "_SwitchN") ||
           isOp(cast<NodeOp>(op), "Enter");
  });
}

namespace {
struct InnerSearch {
  /// Returns whether the function, or one that it calls, has a wanted node.
  bool search(FuncOp function) {
    constexpr size_t kDeepest = 200;
    // A function counts as barren while it is being searched, which ends a recursion.
    if (!function || calls.size() > kDeepest || !barren.insert(function).second)
      return false;
    bool hasOne = false;
    for (NodeOp node : function.getOps<NodeOp>()) {
      if (found.size() == most)
        return true;
      if (!calls.empty() && isWanted(node)) {
        found.push_back({calls, node});
        hasOne = true;
      }
      auto callee = has(node, Trait::Calls) ? node.getSettings().getAs<FlatSymbolRefAttr>("f") : nullptr;
      auto called = functions.lookup<FuncOp>(callee ? callee.getValue() : node.getOp());
      size_t earlier = found.size();
      calls.push_back(node);
      hasOne |= called && search(implementations.choose(called));
      calls.pop_back();
      if (found.size() > earlier && isConditional(node))
        found.truncate(earlier);
    }
    if (hasOne)
      barren.erase(function);
    return hasOne;
  }

  const SymbolTable &functions;
  llvm::function_ref<bool(NodeOp)> isWanted;
  size_t most;
  Implementations implementations{functions};
  SmallVector<NodeOp> calls = {};
  DenseSet<Operation *> barren = DenseSet<Operation *>();
  SmallVector<InnerNode, 0> found = {};
};
} // namespace

SmallVector<InnerNode, 0> findInnerNodes(FuncOp graph, const SymbolTable &functions,
                                         llvm::function_ref<bool(NodeOp)> isWanted, size_t most) {
  InnerSearch search{functions, isWanted, most};
  search.search(graph);
  return search.found;
}

SmallVector<InnerNode, 0> findInnerNodes(FuncOp graph, const SymbolTable &functions, StringRef name) {
  constexpr size_t kMostNamesakes = 10'000;
  auto endsIn = [](StringRef whole, StringRef end) {
    return whole.consume_back(end) && (whole.empty() || whole.ends_with("/"));
  };
  SmallVector<InnerNode, 0> found = findInnerNodes(
      graph, functions, [&](NodeOp node) { return endsIn(name, node.getName()); }, kMostNamesakes);
  llvm::erase_if(found, [&](const InnerNode &inner) { return !endsIn(inner.getPath(), name); });
  if (auto *exact = std::ranges::find(found, name, &InnerNode::getPath); exact != found.end())
    return {*exact};
  return found;
}

Value findInnerTensor(ModuleOp module, StringRef name) {
  SymbolTable functions(module);
  auto [node, port] = parseTensorName(name);
  SmallVector<InnerNode, 0> found = findInnerNodes(functions.lookup<FuncOp>(kMainGraph), functions, node);
  return !found.empty() && port < found.front().node.getOutputs().size() ? found.front().node.getResult(port)
                                                                         : nullptr;
}

} // namespace sluice::graph
