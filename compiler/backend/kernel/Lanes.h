// The indices that the lanes of a vector stand for.
#pragma once

#include "compiler/backend/kernel/Code.h"

namespace sluice::codegen {

/// The vector that is being computed.
struct Vector {
  int64_t width = 1;
  /// The lanes that count; null for all of them.
  mlir::Value mask;
};

/// One integer for each lane. Most are `base + lane * step`, which tells how to load: a step of 0 is a
/// broadcast, and 1 a plain vector. Any other pattern is an `irregular` vector of i64.
struct Lanes {
  Lanes(Int base = 0, Int step = 0) : base(base), step(step) {}
  explicit Lanes(mlir::Value irregular) : irregular(irregular) {}

  /// Consecutive numbers from `base`, which is a multiple of the vector's width.
  static Lanes getAligned(Int base) {
    Lanes lanes(base, 1);
    lanes.isAligned = true;
    return lanes;
  }

  bool isUniform() const { return !irregular && step.is(0); }

  Int base;
  Int step;
  mlir::Value irregular;
  /// The step is 1 and the base a multiple of the width.
  bool isAligned = false;
};

using Coordinates = llvm::SmallVector<Lanes, 4>;

/// Arithmetic and memory accesses on the lanes of one vector.
class LaneMath {
public:
  LaneMath(Code &code, Vector vector) : code(code), vector(vector) {}

  /// A vector of i64.
  mlir::Value toVector(const Lanes &lanes) const;
  /// Makes a scalar a vector; a vector stays as it is.
  mlir::Value spread(mlir::Value value) const;

  Lanes add(const Lanes &a, const Lanes &b) const;
  Lanes multiply(const Lanes &a, Int factor) const;
  /// The quotient and the remainder. They are unspecified, but harmless, for a negative dividend.
  std::pair<Lanes, Lanes> divide(const Lanes &a, Int divisor) const;

  /// The mask of the lanes where 0 <= index < size.
  mlir::Value areInside(const Lanes &index, Int size) const;

  Lanes linearize(llvm::ArrayRef<Lanes> coordinates, llvm::ArrayRef<Int> sizes) const;
  /// The coordinates of the same elements in another shape. No size is a static 1.
  Coordinates reshape(llvm::ArrayRef<Lanes> coordinates, llvm::ArrayRef<Int> from,
                      llvm::ArrayRef<Int> to) const;

  /// Loads `pointer[offsets]`: a scalar if the offsets are uniform.
  mlir::Value load(mlir::Type element, mlir::Value pointer, const Lanes &offsets) const;
  /// Stores a scalar or a vector at `pointer[offsets]`. The offsets differ, unless only one lane counts.
  void store(mlir::Value value, mlir::Value pointer, const Lanes &offsets) const;

private:
  /// In elements. Only a GPU needs vectors to be aligned, and only there is every tensor.
  int64_t getAlignment(const Lanes &offsets) const {
    return code.symbols.isForGpu() ? offsets.base.getAlignment() : 1;
  }
  mlir::Value gather(mlir::Type element, mlir::Value pointer, const Lanes &offsets) const;

  Code &code;
  Vector vector;
};

/// A scalar stays as it is.
mlir::Value getFirstLane(Code &code, mlir::Value value);

/// The mask of the first `count` lanes.
mlir::Value makeMask(Code &code, int64_t width, Int count);

using VectorBody = llvm::function_ref<Values(const Lanes &position, Vector vector, mlir::ValueRange carried)>;

struct VectorLoop {
  int64_t width;
  /// The length of the last, partial vector wherever one occurs, if that is known. It then gets a narrower
  /// vector, since masked stores are slow. Otherwise it is masked.
  std::optional<int64_t> tail;

  /// For a loop over `length`, or over parts of it that start at multiples of the width.
  static VectorLoop over(Int length, int64_t width);
  /// The same, for a body that needs all vectors to be equally wide.
  static VectorLoop masked(Int length, int64_t width) {
    return {width, (length % width).is(0) ? std::optional(0) : std::nullopt};
  }

  /// `begin` is a multiple of the width.
  Values run(Code &code, Int begin, Int end, mlir::ValueRange initial, VectorBody body) const;
  void run(Code &code, Int begin, Int end, llvm::function_ref<void(const Lanes &, Vector)> body) const;
};

} // namespace sluice::codegen
