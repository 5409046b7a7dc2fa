// Finds nodes inside the functions that the file's graph calls. Opening those calls makes them nodes of the
// graph.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace sluice::graph {

struct InnerNode {
  /// The graph's own call, and then the calls within that lead to the node.
  llvm::SmallVector<NodeOp> calls;
  NodeOp node;

  /// As `getNodePath` gives it once the calls are inlined.
  std::string getPath() const;
};

/// Up to `most` of the nodes for which `isWanted` holds. Those in branches and loops are left out.
llvm::SmallVector<InnerNode, 0> findInnerNodes(FuncOp graph, const mlir::SymbolTable &functions,
                                               llvm::function_ref<bool(NodeOp)> isWanted, size_t most);

/// The nodes whose path is `name`, or ends in that from one of its calls on.
llvm::SmallVector<InnerNode, 0> findInnerNodes(FuncOp graph, const mlir::SymbolTable &functions,
                                               llvm::StringRef name);

/// The first such node's output, as its function has it. Null if there is none.
mlir::Value findInnerTensor(mlir::ModuleOp module, llvm::StringRef name);

} // namespace sluice::graph
