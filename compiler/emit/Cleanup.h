#pragma once

#include "mlir/IR/Block.h"

namespace sluice {

/// Erases the ops that have no effect and whose results nothing uses, in one pass from the end.
void eraseDeadOps(mlir::Block &block);

} // namespace sluice
