// Decides where each tensor of a fused, ordered entry lives.
#pragma once

#include "compiler/schedule/Lifetimes.h"
#include "compiler/schedule/memory/DynamicArena.h"

namespace sluice {

struct Storage {
  enum Kind : uint8_t {
    /// An input or a constant.
    Given,
    /// The caller's output number `place`, which has the shape of `output`.
    Output,
    /// At the offset `place` of the first arena.
    Static,
    /// In the second arena, at the slot or the offset number `place`.
    Slot,
    Counted,
  };

  Kind kind = Given;
  int64_t place = 0;
  mlir::Value output;
  /// The tensors that had its memory before.
  llvm::SmallVector<mlir::Value> previous;
  /// The operand whose memory it takes over, and the variable that both are values of.
  mlir::Value overwritten;
  mlir::FlatSymbolRefAttr variable;
};

/// The two arenas of one device.
struct ArenaSizes {
  bool hasStatic = false;
  int64_t staticBytes = 0;
  /// The most of those that are in use at once.
  int64_t liveStaticBytes = 0;
  DynamicLayout dynamic;
};

struct StoragePlan {
  /// Adds a copy wherever a tensor cannot be handed to the caller, a variable or a region as it is.
  explicit StoragePlan(mlir::Block &entry);

  bool isCounted(mlir::Value tensor) const { return tensors.lookup(tensor).kind == Storage::Counted; }

  /// For each tensor that is not a reshape. An argument of a loop's body that passes by value has none: it is
  /// in the memory of the loop's result.
  llvm::DenseMap<mlir::Value, Storage> tensors;
  std::optional<Lifetimes> lifetimes;
  PerDevice<ArenaSizes> arenas;
  /// The sizes of the counted buffers that only some calls need.
  llvm::SmallVector<int64_t> reserved;
  /// The first op after the sizes that are known at the start.
  mlir::Operation *start = nullptr;
};

} // namespace sluice
