// Questions about quantised tensors, whose integers are called codes.
#pragma once

#include "dialects/prim/PrimOps.h"

namespace sluice::prim {

/// The map that gives `tensor`, if it applies this function.
MapOp findMap(mlir::Value tensor, Function function);

/// Whether `op` turns stored codes into what they stand for. That is cheap, and its result is larger than its
/// operands.
bool decodes(mlir::Operation *op);

/// Whether `tensor` is made of a constant by decoding it, and by views.
bool isDecodedConstant(mlir::Value tensor);

} // namespace sluice::prim
