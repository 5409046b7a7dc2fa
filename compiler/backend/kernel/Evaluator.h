// Generates the code for a vector's worth of any tensor in a kernel, by asking its operands for theirs.
#pragma once

#include "compiler/backend/kernel/Lanes.h"
#include "dialects/prim/Sizes.h"

namespace sluice::codegen {

/// Which elements of a tensor are wanted. Axes whose size is a static 1 have no coordinate, so a point also
/// serves across reshapes that only add or remove them.
struct Point {
  Vector vector;
  Coordinates coordinates;
  /// The row-major position, if it is known without the coordinates.
  std::optional<Lanes> position;
  /// What has been computed here already.
  llvm::DenseMap<mlir::Value, mlir::Value> known = llvm::DenseMap<mlir::Value, mlir::Value>();
};

class Evaluator {
public:
  explicit Evaluator(Code &code) : code(code) {}

  /// Gives the pointer or the size in `code` of an argument of the kernel, or of the result of a member.
  void place(mlir::Value given, mlir::Value value) { arguments[given] = value; }

  Int getScalar(mlir::Value scalar) const;
  Ints getShape(mlir::Value tensor) const;
  /// Without the static ones.
  Ints getRealShape(mlir::Value tensor) const;

  /// A point from a coordinate for every axis of `tensor`.
  Point makePoint(mlir::Value tensor, llvm::ArrayRef<Lanes> coordinates, Vector vector) const;
  /// The same elements of another tensor that has as many.
  Point reshapePoint(const Point &point, mlir::Value from, mlir::Value to) const;
  /// From the operand of a transpose to its result.
  Point transposePoint(const Point &point, prim::TransposeOp transpose) const;
  Lanes getPosition(mlir::Value tensor, const Point &point) const;

  /// A scalar if all lanes are the same.
  mlir::Value evaluate(mlir::Value tensor, Point &point);

  /// Prefetches the vectors that `tensor` is made of by maps and views. The point may lie outside it.
  void prefetch(mlir::Value tensor, const Point &point, int64_t lineBytes) const;

  /// The pointer and the offsets of a tensor that is only views of an argument.
  std::pair<mlir::Value, Lanes> locate(mlir::Value tensor, const Point &point) const;

  /// The memory of an argument, or of a reshape of one.
  mlir::Value getPointer(mlir::Value tensor) const { return arguments.lookup(prim::skipReshapes(tensor)); }

  /// From now on `tensor` is `value` at every point.
  void bind(mlir::Value tensor, mlir::Value value) { bound[tensor] = value; }
  using Definition = std::function<mlir::Value(const Point &)>;
  /// From now on `tensor` is not computed from its operands, but by `definition`.
  void define(mlir::Value tensor, Definition definition) { defined[tensor] = std::move(definition); }

  /// One for every axis of `tensor`.
  Coordinates getCoordinates(mlir::Value tensor, const Point &point) const;
  /// The position in the result of `concat` of a point of `part`, which is its input number `input`.
  Lanes locateInConcat(prim::ConcatOp concat, size_t input, mlir::Value part, const Point &point) const;
  /// The input of a convolution that a tap meets, which is zero outside. `window` has the result's
  /// coordinates, but the input's channel.
  mlir::Value evaluateTap(prim::ConvOp op, Coordinates window, llvm::ArrayRef<Lanes> taps, Vector vector);
  /// `a * b + sum`, as a contraction computes it.
  mlir::Value addProduct(mlir::Operation *contraction, mlir::Value a, mlir::Value b, mlir::Value sum);

private:
  class Guard;

  /// Where a reshape, a broadcast, a transpose or a slice reads its operand.
  Point lookThrough(mlir::Operation *view, const Point &point) const;
  mlir::Value evaluateAt(mlir::Value tensor, llvm::ArrayRef<Lanes> coordinates, Vector vector);
  mlir::Value evaluateOr(mlir::Value tensor, llvm::ArrayRef<Lanes> coordinates, const Guard &guard,
                         mlir::Value otherwise);
  mlir::Value accumulate(prim::Function combiner, llvm::ArrayRef<Int> trips, mlir::Value initial,
                         Vector vector,
                         llvm::function_ref<mlir::Value(llvm::ArrayRef<Int>, mlir::Value)> step);

  mlir::Value compute(mlir::Operation *op, Point &point);
  /// Evaluator.cpp specializes it for each primitive that is neither a view nor the root of its own kind of
  /// kernel.
  template <typename Op>
  mlir::Value compute(Op op, Point &point) = delete; // NOLINT(modernize-use-equals-delete)

  Code &code;
  llvm::DenseMap<mlir::Value, mlir::Value> arguments;
  llvm::DenseMap<mlir::Value, mlir::Value> bound;
  llvm::DenseMap<mlir::Value, Definition> defined;
};

/// An argument of the kernel, or the result of an earlier member.
inline bool isInMemory(mlir::Value tensor) {
  return !tensor.getDefiningOp() || tensor.getDefiningOp<prim::FusionOp>();
}

/// Whether no op of a kernel needs coordinates, so that all axes may count as one.
bool isPurelyElementwise(mlir::Block &body);

inline mlir::Type getElement(mlir::Value tensor) { return prim::getTensorType(tensor).getElementType(); }

} // namespace sluice::codegen
