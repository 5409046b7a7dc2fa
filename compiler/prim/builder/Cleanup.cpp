#include "compiler/prim/builder/Cleanup.h"

#include "dialects/prim/Sizes.h"

namespace sluice {

void eraseDeadOps(mlir::Block &block) {
  for (mlir::Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (mlir::isOpTriviallyDead(&op))
      op.erase();
    else if (mlir::isa<mlir::scf::IfOp, mlir::scf::WhileOp>(op))
      for (mlir::Region &region : op.getRegions())
        for (mlir::Block &inner : region)
          eraseDeadOps(inner);
  }
}

void replaceTensor(mlir::Value old, mlir::Value replacement) {
  for (mlir::Operation *user : old.getUsers())
    if (auto dim = mlir::dyn_cast<prim::DimOp>(user); dim && prim::hasExtents(replacement))
      dim.replaceAllUsesWith(prim::getExtents(replacement)[dim.getAxis()].value);
  old.replaceAllUsesWith(replacement);
}

} // namespace sluice
