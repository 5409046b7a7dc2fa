// Cuts an entry into functions of bounded size, since LLVM's time grows faster than a function's length.
#pragma once

#include "mlir/IR/Block.h"

namespace sluice::host {

/// Whether a loop or a branch carries so many values that they stay in the frame. LLVM's time is quadratic in
/// the number that it has to find registers for. The arguments of each region then have consecutive slots, as
/// have the results.
bool carriesInFrame(mlir::Operation *op);

/// A part is a run of one block's ops, with their regions. It is named by its first op; null is the entry
/// itself.
class Parts {
public:
  explicit Parts(mlir::Block &entry);

  mlir::Operation *getPart(mlir::Operation *op) const { return parts.lookup(op); }
  mlir::Operation *getPart(mlir::Value value) const;
  bool isUsedOnlyInOwnPart(mlir::Value value) const;

  /// A value that another part needs has a word in a frame on the stack. A constant is made again instead.
  std::optional<int64_t> findSlot(mlir::Value value) const;
  int64_t countSlots() const { return slotCount; }

private:
  /// Returns the number of ops that stay in the part of the block's parent.
  int64_t cut(mlir::Block &block);
  void addSlot(mlir::Value value);
  void addCarriedSlots(mlir::Operation *op);
  void assign(mlir::Block &block, mlir::Operation *part);

  llvm::DenseMap<mlir::Operation *, mlir::Operation *> parts;
  llvm::DenseMap<mlir::Value, int64_t> slots;
  int64_t slotCount = 0;
};

} // namespace sluice::host
