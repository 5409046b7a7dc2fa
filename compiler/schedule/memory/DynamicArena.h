// Plans the second arena, for tensors whose sizes are known when a call starts.
#pragma once

#include "compiler/schedule/memory/ArenaPlan.h"

#include "mlir/IR/Value.h"

namespace sluice {

/// If all tensors grow with the same product of the inputs' sizes, such as the batch, they are laid out as
/// static ones are, and the offsets are scaled. Otherwise they take turns in slots, each as large as its
/// largest occupant.
struct DynamicLayout {
  struct Place {
    mlir::Value tensor;
    /// The number of its slot, or of its offset.
    int64_t number;
    /// The tensors that had its memory before.
    llvm::SmallVector<mlir::Value> previous;
  };

  std::vector<Place> places;
  llvm::SmallVector<llvm::SmallVector<mlir::Value>> slots;
  /// Without slots: the sizes to scale by, and the offsets. The last is the arena's end.
  llvm::SmallVector<mlir::Value> scale;
  llvm::SmallVector<int64_t> offsets;
  /// The most bytes that are in use at once, if each dynamic size is 1.
  int64_t liveBytes = 0;
};

class DynamicArena {
public:
  /// Returns a number for `release`.
  size_t allocate(mlir::Value tensor);
  void release(size_t number);
  DynamicLayout layOut() const;

private:
  /// The bytes of a tensor, as a constant times some of the inputs' sizes.
  struct Growth {
    int64_t bytes;
    llvm::SmallVector<mlir::Value> sizes;
  };

  static std::optional<Growth> findGrowth(mlir::Value tensor);
  DynamicLayout layOutInSlots() const;
  DynamicLayout layOutScaled(const ArenaLayout &unscaled) const;

  llvm::SmallVector<mlir::Value> tensors;
  /// Most dynamic sizes of a model grow together, so the static factors tell which tensors are alike.
  ArenaPlan slotPlan;
  ArenaPlan scaledPlan;
  llvm::SmallVector<Growth> growths;
  bool growAlike = true;
};

} // namespace sluice
