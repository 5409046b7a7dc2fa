// The cotangents that one block of the reverse pass has collected, by their forward values.
#pragma once

#include "compiler/prim/autodiff/Replay.h"

namespace sluice::autodiff {

/// That of a tensor is a dense part plus rows at indices. That of a list is a list with flat items, in which
/// a slot that has not been written is zeros.
class Cotangents {
public:
  Cotangents(Emitter &emit, const Replay &replay) : emit(emit), replay(replay) {}

  bool has(mlir::Value value) const { return sums.contains(value); }
  /// The whole, in the shape of the value. Zeros if there is none.
  Tensor get(mlir::Value value);

  /// A term has as many elements as the value.
  void add(mlir::Value value, Tensor term);
  void addRows(mlir::Value value, Tensor indices, Tensor rows);
  /// For a value of the same shape, so that rows stay rows.
  void pass(mlir::Value from, mlir::Value to);
  void erase(mlir::Value value) { sums.erase(value); }

  /// What a branch or a loop carries for the value's cotangent, and the reverse.
  mlir::Value pack(mlir::Value value) {
    return get(value).castTo(mlir::cast<mlir::RankedTensorType>(value.getType()));
  }
  void addPacked(mlir::Value value, mlir::Value packed);

private:
  struct Sum {
    Tensor dense;
    llvm::SmallVector<std::pair<Tensor, Tensor>, 0> rows;
  };

  Emitter &emit;
  const Replay &replay;
  llvm::DenseMap<mlir::Value, Sum> sums;
};

} // namespace sluice::autodiff
