// Under which conditions each node and value of a flat entry is live.
#pragma once

#include "compiler/graph/Frames.h"
#include "compiler/graph/order/Predicates.h"

namespace sluice::graph {

/// In an ordinary loop all variables are live together: while one condition holds they all go round, and
/// when it fails they all leave. Any other loop carries flags, which are conditions named by tokens. That of
/// a loop's `Merge` says that the variable is live in this iteration, that of its first `Enter` that this is
/// the first iteration, and that of an `Exit` that it has given a value.
struct LoopLiveness {
  Predicate runs = kAlways;
  /// A single condition or its negation; `kNever` if the loop is not ordinary.
  Predicate repeats = kNever;
};

class Liveness {
public:
  mlir::LogicalResult compute(FuncOp entry, Frames &frames);
  /// Reports it if the predicates have become too intricate.
  mlir::LogicalResult checkLimits(FuncOp entry) const;

  /// Inside a loop, these are for one iteration.
  Predicate of(mlir::Value value) const { return values.lookup_or(value, kAlways); }
  Predicate of(Unit unit) const;
  const LoopLiveness &ofLoop(Frame *frame) const { return loops.at(frame); }

  Predicates predicates;

private:
  Predicate allInputs(NodeOp node);
  void computeNode(NodeOp node, Frame &frame, bool hasFlags);
  void computeUnits(Frame &frame, bool hasFlags);
  void computeLoop(Frame &frame);
  Predicate findRepeat(Frame &frame);

  llvm::DenseMap<mlir::Value, Predicate> values;
  llvm::DenseMap<mlir::Operation *, Predicate> nodes;
  llvm::DenseMap<Frame *, LoopLiveness> loops;
  /// The loops that have been found to need flags.
  llvm::DenseSet<Frame *> flagged;
};

} // namespace sluice::graph
