// Which nodes of a flat entry lead to which, when a loop or a call counts as one node from outside.
#pragma once

#include "compiler/graph/Frames.h"

#include "llvm/ADT/BitVector.h"

namespace sluice::graph {

/// Each node is a vertex, and so are the start and the end of each loop and inlined call. Vertices are
/// numbered in the order in which they run.
class Paths {
public:
  /// Whether a path may enter a call at one node and leave it at another. It always may for a loop.
  enum class Calls : uint8_t { AsOneNode, Inlined };

  Paths(FuncOp entry, Frames &frames);

  /// Visits the nodes from which a path leads to `node`, back to `earliest`, until `visit` returns false.
  void forEachAncestor(NodeOp node, NodeOp earliest, Calls calls, llvm::function_ref<bool(NodeOp)> visit);

  /// For each of `nodes`, which are in the order that they run: a bit for each of the first 64 that is that
  /// node or from which a path leads to it. Calls count as one node.
  llvm::SmallVector<uint64_t> findAncestorsAmongFirst(llvm::ArrayRef<NodeOp> nodes) const;

  /// Whether `first` has a smaller depth, in the innermost loop or call that holds both.
  bool isShallower(NodeOp first, NodeOp second) const;

  /// For each node, whether it or one of its ancestors is such that `matches` holds.
  llvm::DenseSet<mlir::Operation *> findDescendants(llvm::function_ref<bool(NodeOp)> matches) const;

  /// For the nodes of a loop: which of its variables each depends on, and which it leads to the next value
  /// of.
  struct Variables {
    llvm::BitVector from;
    llvm::BitVector to;
  };
  llvm::DenseMap<mlir::Operation *, Variables> followVariables(Frame &loop) const;

private:
  struct Vertex {
    /// Null for the start or the end of a scope.
    NodeOp node;
    /// The start of the innermost scope that holds it. A scope's own start and end are in its parent.
    unsigned scope = 0;
    /// Of a start: the end. Of any vertex: how many scopes hold it.
    unsigned end = 0;
    unsigned nesting = 0;
    int64_t depth = 0;
    /// By `Calls`.
    llvm::SmallVector<unsigned, 2> inputs[2];
  };

  /// A call's location, or a frame.
  using ScopeKey = const void *;

  unsigned addVertex(NodeOp node);
  void enterScopes(NodeOp node, Frames &frames);
  void closeScope();
  void addEdge(unsigned from, unsigned to, Frames &frames);
  void computeDepths();
  /// The vertices that stand for both in the innermost scope that holds both.
  std::pair<unsigned, unsigned> lift(unsigned first, unsigned second) const;

  std::vector<Vertex> vertices = std::vector<Vertex>(1);
  llvm::DenseMap<mlir::Operation *, unsigned> numbers;
  llvm::DenseMap<Frame *, unsigned> loopStarts;
  llvm::SmallVector<std::pair<ScopeKey, unsigned>> open;
  std::vector<unsigned> visitedIn;
  unsigned searches = 0;
};

} // namespace sluice::graph
