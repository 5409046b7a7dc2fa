// What a GPU's choice of an algorithm means for the operands of a contraction. PrimBase.td lists them.
#pragma once

#include "dialects/prim/PrimOps.h"

namespace sluice::prim {

/// Nothing for any other op, and for a contraction that is a plain inner loop.
std::optional<Algorithm> getAlgorithm(mlir::Operation *op);

/// Whether `op` is one of the two views that an operand of `Algorithm::LibraryGemm` may be.
bool isMatrixView(mlir::Operation *op);

/// Whether `op` converts 16-bit floats to float32, or the other way. It may be null.
bool widensHalves(mlir::Operation *op);
bool roundsToHalves(mlir::Operation *op);

} // namespace sluice::prim
