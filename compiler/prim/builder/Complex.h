// Kernels only move complex numbers, so all arithmetic on them is spelt out in their parts.
#pragma once

#include "compiler/prim/builder/Tensor.h"

namespace sluice {

inline bool isComplex(Tensor x) { return mlir::isa<mlir::ComplexType>(x.element()); }

/// These three also take real numbers.
Tensor realPart(Tensor z);
Tensor imaginaryPart(Tensor z);
Tensor conjugate(Tensor z);

Tensor makeComplex(Operand real, Operand imaginary);
Tensor angle(Tensor z);

/// Applies a linear operation with real coefficients.
Tensor applyToParts(Tensor z, llvm::function_ref<Tensor(Tensor)> apply);

/// `combine` reduces or scans real numbers with the function that it is given.
Tensor combineComplex(prim::Function function, Tensor z,
                      llvm::function_ref<Tensor(prim::Function, Tensor)> combine);

/// Null for a function that is not defined on complex numbers. That of `abs` is real.
Tensor mapComplex(prim::Function function, Tensor a, Tensor b, mlir::Type resultElement);

} // namespace sluice
