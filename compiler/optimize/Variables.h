// What the passes that move loads need to know about stores.
#pragma once

#include "dialects/prim/PrimOps.h"

namespace sluice {

/// The variables that ops of this kind name, in `op` and its regions.
template <typename Access>
llvm::DenseSet<mlir::Attribute> findVariables(mlir::Operation *op) {
  llvm::DenseSet<mlir::Attribute> variables;
  op->walk([&](Access access) { variables.insert(access.getVariableAttr()); });
  return variables;
}

} // namespace sluice
