// Computes at compile time what can be: constants, and small integer tensors that are made of sizes.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice {

/// The elements of a constant, or of a broadcast or an iota of static shape that has at most `mostElements`.
/// Those two are never folded themselves, since they would only grow the program.
std::optional<HostTensor> getKnownValue(mlir::Value tensor, int64_t mostElements);

/// The elements of a small integer tensor, if they are known without running a kernel.
std::optional<Shape> getKnownSizes(mlir::Value tensor, SizeAlgebra &algebra);

/// What can stand for the result of a new primitive, if anything.
std::optional<Tensor> tryToFold(mlir::Operation *op, Emitter &emitter);

/// A tensor of int32 holds the low bits of its sizes. One that may be a number of elements is used whole as a
/// shape or a position, so that it is still known to equal others.
bool countsElements(Size size);

/// The number that an element of int32 or int64 has, for what is neither a sum nor a product. Empty where
/// polynomials would take an overflow for a large number.
std::optional<Size> getExactSize(Size size, mlir::Type element);

} // namespace sluice
