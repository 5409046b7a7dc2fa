// The part of `--report` for a GPU: what still runs on the host, and where the two meet.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace sluice {

/// `module` is in the `exec` dialect.
void printHostReport(mlir::ModuleOp module, llvm::raw_ostream &stream);

} // namespace sluice
