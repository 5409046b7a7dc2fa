// Tells the checks that later ops rely on from those that only report an error.
#pragma once

#include "dialects/prim/PrimOps.h"

namespace sluice {

class CheckKinds {
public:
  explicit CheckKinds(mlir::Operation *function);

  /// Whether its condition follows from a number that is also a size, or that steers. Primitives are safe
  /// with any data, but not with any sizes.
  bool guardsSizes(prim::CheckOp check) const { return fromSizes.contains(check.getCondition()); }

private:
  llvm::DenseSet<mlir::Value> fromSizes;
};

inline bool isArithmetic(mlir::Operation *op) {
  return op && mlir::isa<mlir::arith::ArithDialect>(op->getDialect());
}

} // namespace sluice
