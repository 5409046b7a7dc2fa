// Arithmetic on sizes that may be known only at run time.
//
// Each size is kept as a polynomial in the unknowns, and equal polynomials get one SSA value. So
// `batch * length * 768 / 768` is the same value as `length * batch`, and tensors that have those sizes are
// known to agree without a check.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

#include <map>
#include <optional>

namespace sluice {

class SizeAlgebra;

/// A constant or an i64 value. `==` tells whether two sizes are the same for every input.
class Size {
public:
  Size(int64_t constant = 0) : constant(constant) {}
  Size(SizeAlgebra &algebra, mlir::Value value) : algebra(&algebra), value(value) {}

  std::optional<int64_t> getKnown() const { return value ? std::nullopt : std::optional(constant); }
  /// The constant, or MLIR's mark for a dynamic size.
  int64_t getStatic() const { return value ? mlir::ShapedType::kDynamic : constant; }
  /// Null for a constant.
  mlir::Value getValue() const { return value; }
  bool isNonNegative() const;

  bool operator==(const Size &other) const { return value == other.value && constant == other.constant; }

private:
  friend class SizeAlgebra;

  SizeAlgebra *algebra = nullptr;
  mlir::Value value;
  int64_t constant = 0;
};

/// A constant or an i1 value.
class Condition {
public:
  Condition(bool truth) : truth(truth) {}
  Condition(SizeAlgebra &algebra, mlir::Value value) : algebra(&algebra), value(value) {}

  std::optional<bool> getKnown() const { return value ? std::nullopt : std::optional(truth); }
  mlir::Value getValue() const { return value; }

private:
  friend class SizeAlgebra;

  SizeAlgebra *algebra = nullptr;
  mlir::Value value;
  bool truth = false;
};

using Shape = llvm::SmallVector<Size, 4>;

/// Emits before the builder's insertion point, which may only move forward. Arithmetic cannot fail, so it
/// goes outside all the branches and loops that do not define its operands, and one value serves them all.
class SizeAlgebra {
public:
  explicit SizeAlgebra(mlir::OpBuilder &builder) : builder(builder) {}

  /// A value from elsewhere, as an unknown.
  Size wrap(mlir::Value value);
  mlir::Value materialize(Size size);
  /// Records that a size is a tensor's, or has been checked.
  static void assumeNonNegative(Size size);
  /// Records that a size is the length of an axis.
  static void assumeAxis(Size size);
  /// What is assumed in a branch or a loop ends with it.
  size_t countAssumptions() const { return nonNegative.size(); }
  void keepAssumptions(size_t count);

  static bool isNonNegative(Size size);
  /// Whether a signed integer of `bits` holds the size, as long as no axis is longer than `longestAxis`.
  static bool fits(Size size, unsigned bits, int64_t longestAxis);
  /// The low 32 bits, as a signed number.
  static Size wrapToInt32(Size size);
  static Size add(Size a, Size b);
  static Size multiply(Size a, Size b);
  static Size floorDivide(Size a, Size b);
  static Size select(Condition condition, Size a, Size b);
  static Size broadcast(Size a, Size b);
  static Condition compare(mlir::arith::CmpIPredicate predicate, Size a, Size b);
  static Condition combine(bool isAnd, Condition a, Condition b);

private:
  /// The unknowns of a term by number, ascending and with repeats.
  using Monomial = llvm::SmallVector<unsigned, 2>;
  using Polynomial = std::map<Monomial, int64_t>;

  Polynomial getPolynomial(Size size);
  Size fromPolynomial(Polynomial polynomial);
  static std::optional<Polynomial> divideExactly(const Polynomial &dividend, const Polynomial &divisor);
  Size emitFloorDivide(Size a, Size b);
  Condition emitCompare(mlir::arith::CmpIPredicate predicate, Size a, Size b);

  mlir::OpBuilder getOutermostBuilder(llvm::ArrayRef<mlir::Value> operands) const;
  template <typename Op, typename... Operands>
  mlir::Value emitOnce(int variant, llvm::ArrayRef<mlir::Value> key, Operands... operands);
  template <typename Op>
  mlir::Value emitBinary(mlir::Value a, mlir::Value b);

  mlir::OpBuilder &builder;
  llvm::SmallVector<mlir::Value> unknowns;
  llvm::DenseMap<mlir::Value, Polynomial> polynomials;
  std::map<Polynomial, mlir::Value> values;
  std::map<int64_t, mlir::Value> constants;
  std::map<std::pair<int, llvm::SmallVector<const void *>>, mlir::Value> emitted;
  llvm::SetVector<mlir::Value> nonNegative;
  llvm::DenseSet<mlir::Value> axes;
  /// For a result of `broadcast`: all the sizes that it is the broadcast of.
  llvm::DenseMap<mlir::Value, llvm::DenseSet<mlir::Value>> broadcastOf;
};

inline bool Size::isNonNegative() const { return SizeAlgebra::isNonNegative(*this); }

inline Size operator+(Size a, Size b) { return SizeAlgebra::add(a, b); }
inline Size operator*(Size a, Size b) { return SizeAlgebra::multiply(a, b); }
inline Size operator-(Size a) { return a * -1; }
inline Size operator-(Size a, Size b) { return a + -b; }

/// A divisor of 0 is taken as 1, so these may come before the check that rules it out.
inline Size floorDiv(Size a, Size b) { return SizeAlgebra::floorDivide(a, b); }
inline Size ceilDiv(Size a, int64_t positive) { return floorDiv(a + (positive - 1), positive); }
inline Size floorMod(Size a, Size b) { return a - floorDiv(a, b) * b; }

inline Condition isEqual(Size a, Size b) {
  return SizeAlgebra::compare(mlir::arith::CmpIPredicate::eq, a, b);
}
inline Condition isUnequal(Size a, Size b) {
  return SizeAlgebra::compare(mlir::arith::CmpIPredicate::ne, a, b);
}
inline Condition operator<=(Size a, Size b) {
  return SizeAlgebra::compare(mlir::arith::CmpIPredicate::sle, a, b);
}
inline Condition operator<(Size a, Size b) {
  return SizeAlgebra::compare(mlir::arith::CmpIPredicate::slt, a, b);
}
inline Condition operator>=(Size a, Size b) { return b <= a; }
inline Condition operator>(Size a, Size b) { return b < a; }
inline Condition operator&&(Condition a, Condition b) { return SizeAlgebra::combine(true, a, b); }
inline Condition operator||(Condition a, Condition b) { return SizeAlgebra::combine(false, a, b); }

inline Size select(Condition condition, Size a, Size b) { return SizeAlgebra::select(condition, a, b); }
Size minimum(Size a, Size b);
Size maximum(Size a, Size b);
inline Size clamp(Size value, Size low, Size high) { return minimum(maximum(value, low), high); }
Size product(llvm::ArrayRef<Size> sizes);

} // namespace sluice
