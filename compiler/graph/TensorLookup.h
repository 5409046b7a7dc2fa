// Finds nodes and tensors of the file's graph by the names that a user gives.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace sluice::graph {

class TensorLookup {
public:
  explicit TensorLookup(FuncOp graph);

  /// Null, without an error, if there is no such node.
  NodeOp lookup(llvm::StringRef name) const { return nodes.lookup(name); }

  /// `name` may have a port, which is ignored. If there is no such node, the error offers a similar name.
  NodeOp findNode(llvm::StringRef name, mlir::Location location) const;

  /// `name:port`, or `name` for port 0.
  mlir::Value findTensor(llvm::StringRef name, mlir::Location location) const;

  /// Replaces a call by the nodes of its function, whose paths name them from now on. Its outputs keep their
  /// names.
  mlir::LogicalResult open(llvm::StringRef path, const mlir::SymbolTable &functions);

private:
  llvm::StringRef findSimilar(llvm::StringRef name) const;

  FuncOp graph;
  llvm::StringMap<NodeOp> nodes;
  /// The outputs of the calls that have been opened.
  llvm::StringMap<llvm::SmallVector<mlir::Value>> opened;
};

} // namespace sluice::graph
