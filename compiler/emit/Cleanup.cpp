#include "compiler/emit/Cleanup.h"

#include "dialects/prim/PrimOps.h"

namespace sluice {

void eraseDeadOps(mlir::Block &block) {
  // A load stays although MLIR calls it dead, because it fails on an empty variable.
  for (mlir::Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (mlir::isOpTriviallyDead(&op) && !mlir::isa<prim::LoadOp>(op))
      op.erase();
}

} // namespace sluice
