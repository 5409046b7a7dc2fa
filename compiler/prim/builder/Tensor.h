// A tensor being built, with operations that read like formulas. They broadcast as TensorFlow's do, check the
// sizes that they rely on, and leave out work that does nothing.
#pragma once

#include "compiler/prim/builder/Size.h"
#include "dialects/prim/PrimOps.h"

namespace sluice {

class Emitter;

using Axes = llvm::SmallVector<int64_t>;

/// The axes from `begin` up to `end`.
Axes getAxisRange(int64_t begin, int64_t end);

class Tensor {
public:
  Tensor() = default;
  Tensor(Emitter &emitter, mlir::Value value) : emitter(&emitter), value(value) {}

  explicit operator bool() const { return value != nullptr; }
  Emitter &getEmitter() const { return *emitter; }
  mlir::Value getValue() const { return value; }
  mlir::RankedTensorType getType() const { return mlir::cast<mlir::RankedTensorType>(value.getType()); }

  mlir::Type element() const { return getType().getElementType(); }
  bool isReal() const { return mlir::isa<mlir::FloatType>(element()); }
  int64_t rank() const { return getType().getRank(); }
  Shape shape() const;
  /// A negative axis counts from the end.
  Size size(int64_t axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }
  Size count() const { return product(shape()); }

  /// The elements of an integer tensor of static shape. Those that a kernel computes are read back.
  Shape toSizes() const;

  /// A scalar of this tensor's element type.
  Tensor scalar(double number) const;
  Tensor scalar(Size number) const;
  Tensor zeros() const { return scalar(0.0).broadcastTo(shape()); }
  Tensor to(mlir::Type type) const;
  Tensor toIndex() const { return to(mlir::IntegerType::get(value.getContext(), 64)); }

  /// The caller ensures that the counts agree.
  Tensor reshape(llvm::ArrayRef<Size> newShape) const;
  /// Checks that the tensor has `expected`, which has its rank, and gives it those sizes.
  Tensor withShape(llvm::ArrayRef<Size> expected, const llvm::Twine &what) const;
  Tensor withSize(int64_t axis, Size expected, const llvm::Twine &what) const;
  /// The value under a type that may leave static sizes open. The caller ensures that the others agree.
  mlir::Value castTo(mlir::RankedTensorType type) const;
  Tensor insertAxis(int64_t axis) const;
  /// Aligns the last axes, as NumPy does. The rank must not shrink.
  Tensor broadcastTo(llvm::ArrayRef<Size> target) const;
  /// Reshapes a vector so that it broadcasts along `axis` of a tensor of rank `fullRank`.
  Tensor alongAxis(int64_t axis, int64_t fullRank) const;
  Tensor transpose(llvm::ArrayRef<int64_t> permutation) const;
  Tensor moveAxis(int64_t from, int64_t to) const;
  Tensor swapAxes(int64_t first, int64_t second) const;
  /// The caller ensures that the elements exist.
  Tensor slice(llvm::ArrayRef<Size> starts, llvm::ArrayRef<Size> newShape,
               llvm::ArrayRef<int64_t> strides) const;
  Tensor slice(int64_t axis, Size start, Size length, int64_t stride = 1) const;
  Tensor reverse(int64_t axis) const { return slice(axis, size(axis) - 1, size(axis), -1); }
  /// Empty `strides` are ones.
  Tensor pad(Tensor padding, llvm::ArrayRef<Size> lows, llvm::ArrayRef<Size> newShape,
             llvm::ArrayRef<int64_t> strides = {}) const;
  /// An index out of range gives zeros.
  Tensor gather(Tensor indices, int64_t axis) const;

  /// Combines one row of `updates` into the row that each of `indices` names, in order, or replaces it. An
  /// index out of range is skipped. The caller ensures that the counts agree.
  Tensor scatter(std::optional<prim::Function> function, Tensor indices, Tensor updates) const;

  /// `axes` ascend. With `keep`, they stay with size 1.
  Tensor reduce(prim::Function function, llvm::ArrayRef<int64_t> axes, bool keep = false) const;
  Tensor reduceAll(prim::Function function) const { return reduce(function, getAxisRange(0, rank())); }
  /// Undoes a broadcast: sums each axis whose size in `source`, which has this rank, is 1.
  Tensor sumTo(llvm::ArrayRef<Size> source) const;
  Tensor scan(prim::Function function, int64_t axis) const;

private:
  Emitter *emitter = nullptr;
  mlir::Value value;
};

using Tensors = llvm::SmallVector<Tensor>;

llvm::SmallVector<mlir::Value> getValues(llvm::ArrayRef<Tensor> tensors);

/// The shape that two shapes broadcast to, checked.
Shape broadcastShapes(Emitter &emitter, llvm::ArrayRef<Size> a, llvm::ArrayRef<Size> b);

/// The inputs have one rank and element type.
Tensor concat(llvm::ArrayRef<Tensor> inputs, int64_t axis);

/// Both have a rank of 2 or more, and their other axes broadcast.
Tensor matmul(Tensor lhs, Tensor rhs);

/// A tensor, or a number that takes the type of the tensor beside it.
struct Operand {
  Operand(Tensor tensor) : tensor(tensor) {}
  Operand(double number) : number(number) {}

  Tensor tensor;
  double number = 0;
};

/// `resultElement` is only for `convert` and `bitcast`.
Tensor map(prim::Function function, llvm::ArrayRef<Operand> operands, mlir::Type resultElement = {});

inline Tensor operator-(Tensor a) { return map(prim::Function::Neg, {a}); }
inline Tensor operator+(Operand a, Operand b) { return map(prim::Function::Add, {a, b}); }
inline Tensor operator-(Operand a, Operand b) { return map(prim::Function::Sub, {a, b}); }
inline Tensor operator*(Operand a, Operand b) { return map(prim::Function::Mul, {a, b}); }
inline Tensor operator/(Operand a, Operand b) { return map(prim::Function::Div, {a, b}); }
inline Tensor operator&(Operand a, Operand b) { return map(prim::Function::And, {a, b}); }
inline Tensor operator|(Operand a, Operand b) { return map(prim::Function::Or, {a, b}); }
inline Tensor operator==(Operand a, Operand b) { return map(prim::Function::Eq, {a, b}); }
inline Tensor operator!=(Operand a, Operand b) { return map(prim::Function::Ne, {a, b}); }
inline Tensor operator<(Operand a, Operand b) { return map(prim::Function::Lt, {a, b}); }
inline Tensor operator<=(Operand a, Operand b) { return map(prim::Function::Le, {a, b}); }
inline Tensor operator>(Operand a, Operand b) { return b < a; }
inline Tensor operator>=(Operand a, Operand b) { return b <= a; }
inline Tensor max(Operand a, Operand b) { return map(prim::Function::Max, {a, b}); }
inline Tensor min(Operand a, Operand b) { return map(prim::Function::Min, {a, b}); }
inline Tensor where(Tensor condition, Operand a, Operand b) {
  return map(prim::Function::Select, {condition, a, b});
}
inline Tensor abs(Tensor a) { return map(prim::Function::Abs, {a}); }
inline Tensor sign(Tensor a) { return where(a > 0, 1, where(a < 0, -1, where(a == 0, 0, a))); }
inline Tensor floor(Tensor a) { return map(prim::Function::Floor, {a}); }
inline Tensor sqrt(Tensor a) { return map(prim::Function::Sqrt, {a}); }
inline Tensor exp(Tensor a) { return map(prim::Function::Exp, {a}); }
inline Tensor log(Tensor a) { return map(prim::Function::Log, {a}); }

/// `y`, which has been computed from `inputs`, but has the gradient that `rule` names.
Tensor withRule(prim::Rule rule, Tensor y, llvm::ArrayRef<Tensor> inputs);
Tensor stopGradient(Tensor x);

inline Tensor sigmoid(Tensor x) { return withRule(prim::Rule::Sigmoid, 1 / (1 + exp(-x)), x); }
/// Subtracting the largest of each row keeps `exp` from overflowing.
Tensor shiftRows(Tensor logits);
Tensor sumRows(Tensor x);

} // namespace sluice
