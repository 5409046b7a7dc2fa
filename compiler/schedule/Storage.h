// Decides where each tensor of a fused, ordered entry lives.
#pragma once

#include "dialects/prim/Sizes.h"

#include "llvm/ADT/SetVector.h"

namespace sluice {

/// An op that computes or tests sizes without reading any tensor's elements.
bool isSizeOp(mlir::Operation *op);

/// The operands of `op`, and the values from outside that its region uses.
llvm::SetVector<mlir::Value> getUsedValues(mlir::Operation *op);

struct Storage {
  enum Kind : uint8_t {
    /// An input or a constant.
    Given,
    /// The caller's output number `place`, which has the shape of `output`.
    Output,
    /// At the offset `place` of the first arena.
    Static,
    /// In the slot number `place` of the second arena.
    Slot,
    Counted,
  };

  Kind kind = Given;
  int64_t place = 0;
  mlir::Value output;
  /// The tensors that had its memory before.
  llvm::SmallVector<mlir::Value> previous;
};

struct StoragePlan {
  /// For each tensor that is not a reshape.
  llvm::DenseMap<mlir::Value, Storage> tensors;
  /// The tensors that each op is the last to need.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value>> dying;
  int64_t staticBytes = 0;
  /// The tensors that take turns in each slot.
  llvm::SmallVector<llvm::SmallVector<mlir::Value>> slots;
  /// The first op after the sizes that are known at the start.
  mlir::Operation *start = nullptr;
};

/// Adds a copy wherever a tensor cannot be handed to the caller or to a variable as it is.
StoragePlan planStorage(mlir::Block &entry);

} // namespace sluice
