#pragma once

#include "mlir/IR/Block.h"

namespace sluice {

/// Erases the ops that have no effect and whose results nothing uses, in one pass from the end.
void eraseDeadOps(mlir::Block &block);

/// Replaces a tensor by one of the same type, which may list the sizes that `prim.dim` asked the old one for.
void replaceTensor(mlir::Value old, mlir::Value replacement);

} // namespace sluice
