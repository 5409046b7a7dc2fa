// Which loop each node of a flat graph runs in.
#pragma once

#include "dialects/graph/GraphOps.h"

#include <deque>

namespace sluice::graph {

struct Frame;

/// A node, or a whole loop as its parent sees it.
using Unit = llvm::PointerUnion<mlir::Operation *, Frame *>;

/// The `Enter` and `Exit` nodes of a loop belong to its own frame.
struct Frame {
  Frame *parent = nullptr;
  int depth = 0;
  /// In the order of their first nodes.
  llvm::SmallVector<Unit, 0> units;
  llvm::SmallVector<NodeOp, 0> enters;
  /// Those that a `NextIteration` leads back to.
  llvm::SmallVector<NodeOp, 0> merges;
  llvm::SmallVector<NodeOp, 0> exits;
};

/// The inputs of a loop's `Merge`.
struct LoopVariable {
  NodeOp enter;
  NodeOp next;
  unsigned enterIndex;
};

bool isBackEdge(mlir::Value value);
bool isLoopMerge(NodeOp node);
bool isConstantEnter(NodeOp node);
/// Requires one of the `merges` of a frame.
LoopVariable getLoopVariable(NodeOp merge);

class Frames {
public:
  /// Each node follows its inputs, but for back edges. Values in `cut` come from outside all loops. Reports
  /// control flow that is malformed.
  mlir::LogicalResult find(llvm::ArrayRef<NodeOp> nodes, const llvm::DenseSet<mlir::Value> &cut = {});
  mlir::LogicalResult find(FuncOp function);

  Frame &getRoot() { return frames.front(); }
  std::deque<Frame> &getAll() { return frames; }
  Frame *getFrame(mlir::Operation *node) const { return frameOfNode.lookup(node); }
  /// The frame in which a value can be used.
  Frame *getFrame(mlir::Value value);

  /// The units that hold two nodes in the innermost frame that holds both.
  std::pair<Unit, Unit> lift(mlir::Operation *first, mlir::Operation *second) const;

private:
  mlir::LogicalResult add(NodeOp node, const llvm::DenseSet<mlir::Value> &cut);
  mlir::LogicalResult checkBackEdges(NodeOp node, const llvm::DenseSet<mlir::Value> &cut) const;

  std::deque<Frame> frames = std::deque<Frame>(1);
  llvm::DenseMap<mlir::Operation *, Frame *> frameOfNode;
  llvm::DenseMap<std::pair<Frame *, llvm::StringRef>, Frame *> children;
};

} // namespace sluice::graph
