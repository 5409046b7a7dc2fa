// Warnings have ids, so that a program can tell them apart without reading their text.
#pragma once

#include "mlir/IR/Diagnostics.h"

namespace sluice {

/// `id` is one of those that docs/reference/command-line.md lists.
inline mlir::InFlightDiagnostic warn(mlir::Location location, llvm::StringLiteral id) {
  mlir::InFlightDiagnostic warning = mlir::emitWarning(location);
  warning.getUnderlyingDiagnostic()->getMetadata().emplace_back(llvm::StringRef(id));
  return warning;
}

/// Empty for any diagnostic that does not come from `warn`.
inline llvm::StringRef getWarningId(mlir::Diagnostic &diagnostic) {
  return diagnostic.getMetadata().empty() ? "" : diagnostic.getMetadata().front().getAsString();
}

} // namespace sluice
