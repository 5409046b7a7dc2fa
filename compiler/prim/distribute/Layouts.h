// Decides which ops of an entry run on parts of the batch. Branches and loops never do.
#pragma once

#include "compiler/prim/distribute/BatchAxes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"

namespace sluice {

/// Where the batch comes in.
struct Source {
  /// The tensors whose first axis it may be.
  llvm::SmallVector<mlir::Value> tensors;
  /// Its size: a value, or else a number.
  mlir::Value open;
  int64_t fixed = 0;
  /// The tensors differ from replica to replica, so each can give only its own part.
  bool isSharded = false;
};

/// The inputs, or without one the largest tensors that an input pipeline gives. It may have no tensors.
Source findBatchSource(mlir::func::FuncOp function);

/// The values that an op reads, also in its regions, with their uses.
llvm::SmallVector<mlir::OpOperand *> getOuterUses(mlir::Operation *op);

class Layouts {
public:
  /// Warns of each node that needs the whole batch.
  Layouts(mlir::func::FuncOp function, const Source &source);

  /// Null for an op that runs whole.
  const Split *find(mlir::Operation *op) const;
  const Split *find(mlir::Value value) const { return find(value.getDefiningOp()); }
  /// Whether a use takes the parts of its value as they are.
  bool takesParts(mlir::OpOperand &use) const;
  /// Whether some use needs the parts to be put together.
  bool isNeededWhole(mlir::Value value) const;

private:
  std::optional<BatchAxis> getAxis(mlir::Value value) const;
  bool keepsPartial(mlir::Operation *op);
  void splitForward(mlir::Operation *op, Batch &batch);
  void splitBackward(mlir::Operation *op, Batch &batch);
  void explain(mlir::Operation *op);

  mlir::Block &body;
  llvm::DenseMap<mlir::Operation *, Split> splits;
  /// The values that are there whole, although they have the batch.
  llvm::DenseMap<mlir::Value, BatchAxis> wholeBatches;
  llvm::StringSet<> explained;
};

} // namespace sluice
