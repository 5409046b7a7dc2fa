// Reads a StableHLO module as ops that MLIR knows nothing about, with built-in types and attributes.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace sluice::stablehlo {

/// `content` is a portable artifact, or text. Large constants refer to it, so it has to outlive them.
llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>> readModule(llvm::StringRef content,
                                                             mlir::MLIRContext *context);

/// Without the dialect and the version: `add` for both `vhlo.add_v1` and `stablehlo.add`.
llvm::StringRef getKind(mlir::Operation *op);

} // namespace sluice::stablehlo
