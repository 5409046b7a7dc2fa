// What each element-wise function means. Floats are computed in double and rounded once.
#pragma once

#include "compiler/prim/interpreter/HostTensor.h"
#include "dialects/prim/PrimOps.h"

namespace sluice {

/// A unary function ignores `b`. Comparisons give 0 or 1.
double applyToReals(prim::Function function, double a, double b);
int64_t applyToIntegers(prim::Function function, mlir::Type element, int64_t a, int64_t b);

/// Fills `result` as `prim.map` does.
void mapElements(prim::Function function, llvm::ArrayRef<HostTensor> inputs, HostTensor &result);

} // namespace sluice
