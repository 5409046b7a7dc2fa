// What the passes that move loads need to know about stores.
#pragma once

#include "dialects/prim/PrimOps.h"
#include "dialects/prim/RuntimeOps.h"

namespace sluice {

/// The variables that ops of this kind name, in `op` and its regions.
template <typename Access>
llvm::DenseSet<mlir::Attribute> findVariables(mlir::Operation *op) {
  llvm::DenseSet<mlir::Attribute> variables;
  op->walk([&](Access access) { variables.insert(access.getVariableAttr()); });
  return variables;
}

/// Whether `op`, or one in its regions, may wait on a queue. Other calls may store to any variable meanwhile.
inline bool mayWait(mlir::Operation *op) {
  return op
      ->walk([](prim::CallOp call) {
        bool waits = prim::calls(call, prim::RuntimeOp::MayBlock);
        return waits ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

} // namespace sluice
