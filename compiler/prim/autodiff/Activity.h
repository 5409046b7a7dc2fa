// Which values lie between the `xs` and the `ys` of a gradient, through branches, loops and lists.
#pragma once

#include "dialects/prim/PrimOps.h"

#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/SetVector.h"

namespace sluice::autodiff {

class Activity {
public:
  explicit Activity(prim::GradientOp request);

  /// Whether it has a cotangent. A list that changes in place has none: the runtime keeps a shadow beside it.
  bool isActive(mlir::Value value) const { return active.contains(value) && !changesInPlace(value); }
  /// Whether a gradient passes through the op, or through one in its regions.
  bool isActive(mlir::Operation *op) const { return activeOps.contains(op); }
  bool changesInPlace(mlir::Value list) const { return inPlace.contains(getNode(list)); }

  /// The active values from outside a branch or a loop that get some of their cotangent inside it.
  llvm::ArrayRef<mlir::Value> getCaptured(mlir::Operation *op) const;

private:
  struct Edge {
    mlir::Value from;
    mlir::Value to;
    /// The user of `from`.
    mlir::Operation *op;
  };

  void addEdges(mlir::Operation *op);
  void addCall(prim::CallOp call);
  void addFlow(mlir::Operation *user, mlir::ValueRange from, mlir::ValueRange to);
  void addEdge(mlir::Operation *user, mlir::Value from, mlir::Value to);
  void classifyLists();
  /// One value stands for all the handles that may be of the same list.
  mlir::Value getNode(mlir::Value value) const;
  llvm::DenseSet<mlir::Value> findReached(mlir::ValueRange roots, mlir::Value Edge::*near,
                                          mlir::Value Edge::*far) const;

  std::vector<Edge> edges;
  llvm::EquivalenceClasses<mlir::Value> lists;
  /// Lists that are items of others, after those.
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> nested;
  llvm::SmallVector<mlir::Value> madeInPlace;
  llvm::DenseSet<mlir::Value> inPlace;
  llvm::DenseSet<mlir::Value> active;
  llvm::DenseSet<mlir::Operation *> activeOps;
  llvm::DenseMap<mlir::Operation *, llvm::SetVector<mlir::Value>> captured;
};

/// Whether a primitive's result has a gradient, other than zero, by this operand.
bool passesGradient(mlir::OpOperand &operand);

} // namespace sluice::autodiff
