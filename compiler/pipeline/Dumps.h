// IR as text that a person can read, and that the compiler can go on from.
#pragma once

#include "compiler/pipeline/Phases.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace sluice {

/// The module remembers the last phase that has run on it.
void setPhase(mlir::ModuleOp module, Phase phase);
std::optional<Phase> getPhase(mlir::ModuleOp module);

/// Locations show the names of nodes. Without the weights, large constants are only names.
llvm::Error writeDump(mlir::ModuleOp module, llvm::StringRef path, bool withWeights);

bool isDump(llvm::StringRef path);
llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>> readDump(llvm::StringRef path, mlir::MLIRContext *context);

} // namespace sluice
