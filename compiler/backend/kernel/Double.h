// Lets the code for a function of float64 be written as a formula.
#pragma once

#include "compiler/backend/kernel/Functions.h"

namespace sluice::codegen {

/// A scalar or a vector of float64, with operators that write the code for it.
struct Double {
  using Function = prim::Function;
  using Value = mlir::Value;

  Double constant(double number) const { return {code, makeScalar(*code, code->getF64FloatAttr(number))}; }
  Double apply(Function function, mlir::ValueRange operands) const {
    return {code, applyFunction(*code, function, code->getF64Type(), operands)};
  }
  Double with(Function function, Double other) const { return apply(function, {value, other.value}); }
  Double with(Function function, double number) const { return with(function, constant(number)); }

  Double operator+(auto other) const { return with(Function::Add, other); }
  Double operator-(auto other) const { return with(Function::Sub, other); }
  Double operator*(auto other) const { return with(Function::Mul, other); }
  Double operator/(auto other) const { return with(Function::Div, other); }
  Value isBelow(double number) const { return with(Function::Lt, number).value; }
  Value equals(double number) const { return with(Function::Eq, number).value; }

  Double abs() const { return apply(Function::Abs, value); }
  Double floor() const { return apply(Function::Floor, value); }
  /// A NaN passes through.
  Double clamp(double low, double high) const { return with(Function::Max, low).with(Function::Min, high); }
  Double timesPlus(Double factor, Double term) const {
    return {code, multiplyAdd(*code, value, factor.value, term.value)};
  }
  /// `replacement` where `condition` holds.
  Double except(Value condition, Double replacement) const {
    return apply(Function::Select, {condition, replacement.value, value});
  }

  /// An operation on the bits, as unsigned integers.
  Double onBits(Function function, Double other) const {
    mlir::Type integer = code->getIntegerType(64, /*isSigned=*/false);
    auto getBits = [&](Value real) {
      return applyFunction(*code, Function::Bitcast, code->getF64Type(), real, integer);
    };
    Value bits = applyFunction(*code, function, integer, {getBits(value), getBits(other.value)});
    return {code, applyFunction(*code, Function::Bitcast, integer, bits, code->getF64Type())};
  }
  Double onBits(Function function, uint64_t bits) const {
    return onBits(function, constant(std::bit_cast<double>(bits)));
  }
  /// For a number whose own sign bit is clear.
  Double withSignOf(Double model) const {
    return onBits(Function::Or, model.onBits(Function::And, uint64_t{1} << 63));
  }

  /// The lowest coefficient comes first.
  Double evaluate(llvm::ArrayRef<double> coefficients) const {
    Double sum = constant(coefficients.back());
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = sum.timesPlus(*this, constant(coefficient));
    return sum;
  }

  Code *code;
  Value value;
};

/// Adding this rounds to a whole number, and leaves it in the lowest bits.
inline constexpr double kWholeRounder = 0x1.8p52;

inline Double roundProduct(Double x, double factor) {
  return x.timesPlus(x.constant(factor), x.constant(kWholeRounder)) - kWholeRounder;
}

} // namespace sluice::codegen
