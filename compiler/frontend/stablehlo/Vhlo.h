// VHLO is the versioned form in which StableHLO is stored: MLIR bytecode with its own encoding of types and
// attributes.
#pragma once

#include "mlir/IR/MLIRContext.h"

namespace sluice::stablehlo {

/// Lets MLIR's reader take such bytecode. An enum becomes the string that names it, and a token a scalar
/// bool.
void loadVhloDialect(mlir::MLIRContext *context);

} // namespace sluice::stablehlo
