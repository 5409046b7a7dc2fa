// Gives the reverse of a branch or a loop the values that the forward one had.
//
// A reverse block starts with a proxy for each value of its forward block, so the rules need not know
// where they are. When all is built, a proxy that is used either stays, and computes its value again, or
// becomes a pop from a stack that the forward block pushes to.
#pragma once

#include "compiler/prim/builder/Emitter.h"

#include "mlir/IR/IRMapping.h"

namespace sluice::autodiff {

class Replay {
public:
  Replay(prim::GradientOp request, Emitter &emit);

  /// Adds the proxies for a forward block where the emitter stands.
  void enter(mlir::Block &block);

  /// A forward value, or the copy of a primitive, as the reverse pass sees it.
  mlir::Value lookup(mlir::Value value) const { return proxies.lookupOrDefault(value); }
  Tensor getTensor(mlir::Value value) const;
  Shape getShape(mlir::Value value) const;

  /// Notes each trip through a loop. The result says, at each trip from the last back, whether one is left.
  mlir::Value makeTripStack(mlir::scf::WhileOp loop);
  Condition popTrip(mlir::Value stack) const;

  /// The emitter must be done, since this erases what it has built in vain.
  void finish(mlir::Block::iterator firstReversed);

private:
  /// A forward value, or with an axis one of its dynamic sizes.
  struct Source {
    mlir::Value value;
    int64_t axis = -1;
  };

  void mark(mlir::Operation *proxy, Source source);
  mlir::Value addPlaceholder(mlir::Type type, Source source);
  void addOpaque(mlir::Value value);
  bool isFixed(mlir::Value value, mlir::Block &block) const;
  bool isCheap(mlir::Operation &op) const;
  mlir::Value makeStack() const;
  void replaceByPop(mlir::Operation *proxy, Source source) const;
  void resolve(llvm::iterator_range<mlir::Block::iterator> ops) const;

  prim::GradientOp request;
  Emitter &emit;
  /// The variables that change before the gradient is taken.
  llvm::DenseSet<mlir::Attribute> stored;
  mlir::IRMapping proxies;
  /// Of the forward values that do not list their sizes.
  llvm::DenseMap<mlir::Value, Shape> shapes;
  /// The forward values that are computed cheaply from what their block does not change.
  llvm::DenseSet<mlir::Value> fixed;
  std::vector<Source> sources;
};

} // namespace sluice::autodiff
