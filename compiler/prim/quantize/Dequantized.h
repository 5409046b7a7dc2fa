// A tensor that `dequantize` gives, taken apart.
#pragma once

#include "compiler/prim/builder/Quantizing.h"
#include "compiler/prim/builder/Rewriting.h"

namespace sluice {

struct Dequantized {
  static std::optional<Dequantized> find(mlir::Value tensor, Emitter &emitter);
  /// The right operand of a contraction, if its codes are a constant whose scales and zeros vary only by the
  /// channel.
  static std::optional<Dequantized> findWeights(mlir::Operation *contraction, Emitter &emitter);

  Tensor rebuild() const { return dequantize(codes, scales, zeros); }
  bool hasZerosOf(double number) const { return getSplatReal(zeros.getValue()) == number; }
  /// The zero point, if there is only one, and it is a code.
  std::optional<double> findZeroCode() const;
  Tensor getChannelScales() const { return scales.reshape(scales.count()); }

  Tensor codes;
  /// They have the rank of the codes, and the size 1 along the axes where they do not vary.
  Tensor scales;
  Tensor zeros;
};

/// A copy of the primitive with other tensors as its first operands, and another type of element.
Tensor repeatWith(mlir::Operation *op, llvm::ArrayRef<Tensor> operands, mlir::Type element);

/// If `op` only moves or picks elements, the operands that it takes them from. Larger elements win in a pool.
mlir::OperandRange getMovedOperands(mlir::Operation *op);

} // namespace sluice
