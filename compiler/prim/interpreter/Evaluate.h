// What each primitive means, written for clarity and not for speed. It folds constants, and is the reference
// that generated code is tested against.
#pragma once

#include "compiler/prim/interpreter/HostTensor.h"

#include "mlir/IR/Operation.h"

namespace sluice {

using ScalarLookup = llvm::function_ref<int64_t(mlir::Value)>;

/// The static shape of a tensor whose dynamic sizes are `sizes`.
llvm::SmallVector<int64_t> resolveShape(mlir::RankedTensorType type, mlir::ValueRange sizes,
                                        ScalarLookup lookup);

/// Computes a primitive with a sized result, other than a fusion, from its tensor operands in order.
HostTensor evaluate(mlir::Operation *op, llvm::ArrayRef<HostTensor> inputs, ScalarLookup lookup);

} // namespace sluice
