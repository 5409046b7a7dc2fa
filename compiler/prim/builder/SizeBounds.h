// How large a size can get, which tells whether arithmetic on it may overflow.
#pragma once

#include "mlir/IR/Value.h"

namespace sluice {

/// Doubles, so that they can pass the range of an i64.
struct Bounds {
  double low;
  double high;
};

/// Those of an i64 value, if each of `axes` is from 0 to `longestAxis`.
Bounds findBounds(mlir::Value size, const llvm::DenseSet<mlir::Value> &axes, int64_t longestAxis);

} // namespace sluice
