#include "compiler/graph/TensorLookup.h"

#include "compiler/graph/Inliner.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

TensorLookup::TensorLookup(FuncOp graph) : graph(graph) {
  for (NodeOp node : graph.getOps<NodeOp>())
    nodes[getNodePath(node)] = node;
}

LogicalResult TensorLookup::open(StringRef path, const SymbolTable &functions) {
  if (opened.contains(path))
    return success();
  NodeOp call = findNode(path, graph.getLoc());
  if (!call)
    return failure();
  Operation *before = call->getPrevNode();
  FailureOr<Inliner::Results> results = Inliner(functions, graph.getBody()).openCall(call);
  if (failed(results))
    return failure();
  for (Operation *added = call->getPrevNode(); added != before; added = added->getPrevNode())
    nodes[getNodePath(cast<NodeOp>(added))] = cast<NodeOp>(added);
  nodes[path] = results->done.getDefiningOp<NodeOp>();
  opened[path] = results->outputs;
  results->outputs.push_back(results->done);
  call->replaceAllUsesWith(results->outputs);
  call.erase();
  return success();
}

/// A near miss, or a name that lacks only its scope.
StringRef TensorLookup::findSimilar(StringRef name) const {
  StringRef best;
  unsigned bestDistance = 2 + name.size() / 4;
  auto consider = [&](NodeOp node) {
    StringRef candidate = node.getName();
    unsigned distance = name.edit_distance_insensitive(candidate, /*AllowReplacements=*/true, bestDistance);
    if (candidate.ends_with(("/" + name).str()))
      distance = 1;
    if (distance < bestDistance) {
      best = candidate;
      bestDistance = distance;
    }
  };
  graph->walk(consider);
  graph->getParentOp()->walk(consider);
  return best;
}

NodeOp TensorLookup::findNode(StringRef name, Location location) const {
  name = parseTensorName(name).node;
  if (NodeOp node = lookup(name))
    return node;
  InFlightDiagnostic error = emitError(location) << "the graph has no node '" << name << "'";
  auto findNamesake = [&](NodeOp node) {
    return node.getName() == name ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (graph->getParentOp()->walk(findNamesake).wasInterrupted())
    error << " that it always runs; the one of that name is in a branch, a loop or a function that nothing "
             "calls";
  else if (StringRef similar = findSimilar(name); !similar.empty())
    error << "; did you mean '" << similar << "'?";
  return nullptr;
}

Value TensorLookup::findTensor(StringRef name, Location location) const {
  NodeOp node = findNode(name, location);
  if (!node)
    return nullptr;
  auto [path, port] = parseTensorName(name);
  if (SmallVector<Value> outputs = opened.lookup(path); port < outputs.size())
    return outputs[port];
  if (port < node.getOutputs().size())
    return node.getOutputs()[port];
  InFlightDiagnostic error = emitNodeError(node) << "it has no output " << port;
  if (node.getOutputs().empty())
    error << "; to run it, use --run " << node.getName();
  return nullptr;
}

} // namespace sluice::graph
