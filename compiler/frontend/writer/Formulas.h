// Arithmetic, shapes and loops in few words, for the frontends that write their own graphs.
#pragma once

#include "compiler/frontend/writer/GraphWriter.h"

namespace sluice::frontend {

/// The first result of a new node. At least one input must be a tensor.
Tensor emit(llvm::StringRef op, Operands inputs, Settings settings = {});

Tensor operator+(Tensor left, Tensor right);
Tensor operator+(Tensor left, double right);
Tensor operator-(Tensor left, Tensor right);
Tensor operator-(Tensor left, double right);
Tensor operator-(double left, Tensor right);
Tensor operator*(Tensor left, Tensor right);
Tensor operator*(Tensor left, double right);
Tensor operator/(Tensor left, Tensor right);
Tensor operator/(Tensor left, double right);

Tensor convert(Tensor x, mlir::Type element);
Tensor toFloat32(Tensor x);
Tensor clip(Tensor x, double least, double most);
Tensor hardSigmoid(Tensor x);
Tensor gelu(Tensor x, bool isApproximate);
/// `x` times `weights`, which is a matrix, along the last axis of `x`.
Tensor project(Tensor x, Tensor weights, bool isTransposed = false);

/// `(codes - zeros) * scales` in float32. A constant is stored as small as it is, also one of 16-bit floats.
Tensor dequantize(Tensor codes, const Operand &scales = 1.0, const Operand &zeros = 0.0);
/// Clamps float32 and rounds it to codes of the type `element`.
Tensor saturate(Tensor x, double least, double most, mlir::Type element);

/// Sizes and axes are of int32, and negative axes count from the end.
Tensor getSize(Tensor x, int64_t axis);
Tensor getLeadingSizes(Tensor x, int64_t end);
Tensor getTrailingSizes(Tensor x, int64_t start);
/// One vector of several vectors.
Tensor joinSizes(Operands parts);
/// One vector of several scalars.
Tensor listSizes(Operands sizes);
Tensor reshape(Tensor x, const Operand &sizes);
Tensor transpose(Tensor x, const Operand &order);
Tensor expand(Tensor x, int64_t axis);
Tensor concatenate(llvm::ArrayRef<Tensor> parts, int64_t axis);
Tensors split(Tensor x, int64_t count, int64_t axis);
Tensor reduce(llvm::StringRef op, Tensor x, const Operand &axes, bool keepsAxes = false);

Tensor slice(Tensor x, int64_t axis, const Operand &start, const Operand &end);
/// `margins` has what comes before and what comes after, for each axis in turn.
Tensor pad(Tensor x, const Operand &margins, double value = 0);
/// Each element `count` times in a row. The axis must not be negative.
Tensor repeat(Tensor x, int64_t axis, int64_t count);
/// From 0 up to `end`.
Tensor countTo(Tensor end);

Tensor readVariable(Tensor handle, mlir::Type element);
void assignVariable(Tensor handle, Tensor value);

/// `changed()` if the scalar `condition` holds, and else `x`. Only then is it computed.
Tensor changeIf(Tensor condition, Tensor x, llvm::function_ref<Tensor()> changed);

struct Scanned {
  /// Of all the steps, along a new first axis.
  Tensor outputs;
  Tensors state;
};
/// Takes one item of each sequence, updates the state, and gives the step's output.
using Step = llvm::function_ref<Tensor(llvm::ArrayRef<Tensor> items, llvm::MutableArrayRef<Tensor> state)>;
/// A loop along the first axis of the sequences. The outputs have the type of the first sequence.
Scanned scan(llvm::ArrayRef<Tensor> sequences, llvm::ArrayRef<Tensor> state, Step step);

llvm::SmallVector<mlir::Type> getElements(llvm::ArrayRef<Tensor> tensors);

} // namespace sluice::frontend
