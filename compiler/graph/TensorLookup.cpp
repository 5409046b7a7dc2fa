#include "compiler/graph/TensorLookup.h"

#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

TensorLookup::TensorLookup(FuncOp graph) : graph(graph) {
  for (NodeOp node : graph.getOps<NodeOp>())
    nodes[node.getName()] = node;
}

/// A near miss, or a name that lacks only its scope.
StringRef TensorLookup::findSimilar(StringRef name) const {
  StringRef best;
  unsigned bestDistance = 2 + name.size() / 4;
  for (NodeOp node : FuncOp(graph).getOps<NodeOp>()) {
    StringRef candidate = node.getName();
    unsigned distance = name.edit_distance_insensitive(candidate, /*AllowReplacements=*/true, bestDistance);
    if (candidate.ends_with(("/" + name).str()))
      distance = 1;
    if (distance < bestDistance) {
      best = candidate;
      bestDistance = distance;
    }
  }
  return best;
}

NodeOp TensorLookup::findNode(StringRef name, Location location) const {
  name = parseTensorName(name).node;
  if (NodeOp node = lookup(name))
    return node;
  InFlightDiagnostic error = emitError(location) << "the graph has no node '" << name << "'";
  if (StringRef similar = findSimilar(name); !similar.empty())
    error << "; did you mean '" << similar << "'?";
  return nullptr;
}

Value TensorLookup::findTensor(StringRef name, Location location) const {
  NodeOp node = findNode(name, location);
  if (!node)
    return nullptr;
  unsigned port = parseTensorName(name).port;
  if (port < node.getOutputs().size())
    return node.getOutputs()[port];
  InFlightDiagnostic error = emitNodeError(node) << "it has no output " << port;
  if (node.getOutputs().empty())
    error << "; to run it, use --run " << node.getName();
  return nullptr;
}

} // namespace sluice::graph
