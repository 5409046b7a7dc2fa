// JAX exports a function as a StableHLO module inside one node, `XlaCallModule`.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace sluice::stablehlo {

/// Adds the functions of each such module to `graphs`, and makes its node a plain call. A node whose module
/// cannot be read stays, with the reason in a setting, so that only an entry which needs it fails.
void importCalledModules(mlir::ModuleOp graphs);

} // namespace sluice::stablehlo
