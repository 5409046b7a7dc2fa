// Which ops need which tensors, and how a tensor passes into and out of a branch or a loop.
#pragma once

#include "dialects/common/Devices.h"
#include "dialects/prim/Sizes.h"

#include "llvm/ADT/SetVector.h"

namespace sluice {

/// An op that computes or tests sizes without reading any tensor's elements.
bool isSizeOp(mlir::Operation *op);

/// Whether a failure before `op` would leave another variable or file behind than one after it.
bool changesState(mlir::Operation *op);

/// The operands of `op`, and the values from outside that its regions use.
llvm::SetVector<mlir::Value> getUsedValues(mlir::Operation *op);

/// The bytes for each combination of the dynamic sizes.
int64_t getStaticBytes(mlir::Value tensor);

/// Whether the tensor is so small that a branch or a loop copies it. Others pass as counted buffers.
bool passesByValue(mlir::Value tensor);

/// Whether the op takes over a reference to this operand's counted buffer.
bool takesReference(mlir::OpOperand &use);

/// The tensors, other than reshapes, that an op of a block is the last to need.
struct Lifetimes {
  explicit Lifetimes(mlir::Block &entry) { find(entry, {}); }

  /// What dies in an `scf.if` dies in each of its branches instead.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value>> dying;
  /// What a block is given and does not need.
  llvm::DenseMap<mlir::Block *, llvm::SmallVector<mlir::Value>> unneeded;
  /// What the branches of an `scf.if` take over.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value>> inherited;

private:
  void find(mlir::Block &block, llvm::ArrayRef<mlir::Value> given);
};

/// An operand that the kernel reads only where it is about to write, or that it appends to, so that the two
/// can share memory.
llvm::SmallVector<mlir::Value> getOverwritableOperands(prim::FusionOp fusion);

/// A tensor with the shape of a concat's result, in which one input already lies at its place. Null if there
/// is none, or if the kernel reads it for anything else.
mlir::Value findHolder(prim::FusionOp fusion);

} // namespace sluice
