#pragma once

#include "compiler/prim/distribute/Costs.h"

namespace sluice {

/// For a module after `partition`: what each device holds and runs, the bytes on each cut, and the predicted
/// time.
void printPlacementReport(mlir::ModuleOp module, Link network, llvm::raw_ostream &stream);

} // namespace sluice
