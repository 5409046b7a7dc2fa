// How each primitive carries the axis of the batch from an operand to its result.
#pragma once

#include "compiler/prim/builder/Emitter.h"
#include "dialects/prim/Sizes.h"

namespace sluice {

/// The axis has `outer` runs of the batch, and each example may have several neighbouring places.
struct BatchAxis {
  bool operator==(const BatchAxis &) const = default;

  int64_t axis = 0;
  int64_t outer = 1;
};

/// A way to run an op on one part of the batch.
struct Split {
  /// For each tensor among the operands: where it is cut, unless it is needed whole.
  llvm::SmallVector<std::optional<BatchAxis>> operands;
  /// Either the results are cut too, or they are partial, and this function combines the parts.
  std::optional<BatchAxis> result;
  std::optional<prim::Function> combiner;
};

/// For a tensor that lists its sizes, or whose call does.
prim::Extents getListedExtents(mlir::Value tensor);

/// Nothing unless it is exact for all values of the unknowns.
std::optional<Size> divideExactly(Size dividend, Size divisor);

/// Turns the sizes in the IR back into polynomials, which tell where the batch is among their factors.
class Batch {
public:
  /// Its size is `open`, unless that is null.
  Batch(Emitter &emit, mlir::Value open, int64_t fixed) : emit(emit), open(open), fixed(fixed) {}

  Size getSize() { return open ? emit.sizes.wrap(open) : fixed; }
  Shape getShape(mlir::Value tensor);

  Size trace(mlir::Value size, int depth = 0);
  /// Makes `trace` give `equal` for a size.
  void equate(mlir::Value size, Size equal) { traced[size] = equal; }

  /// Each example may have several rows only if the batch is open: numbers divide by chance.
  bool isFirstAxisOf(mlir::Value tensor);

  /// Given where the tensor operand with this index is cut.
  std::optional<Split> splitByOperand(mlir::Operation *op, size_t index, BatchAxis given);
  /// The same, even if the parts could not travel between processes.
  std::optional<Split> follow(mlir::Operation *op, size_t index, BatchAxis given);
  /// Only for the ops that cost less on a part and take any: maps, views and random numbers.
  std::optional<Split> splitByResult(mlir::Operation *op, BatchAxis wanted);

private:
  std::optional<BatchAxis> followReshape(mlir::Value from, BatchAxis given, mlir::Value to);
  bool keepsAxis(mlir::Operation *op, int64_t axis);

  Emitter &emit;
  mlir::Value open;
  int64_t fixed;
  llvm::DenseMap<mlir::Value, Size> traced;
};

} // namespace sluice
