// Plays the ranks of an entry against each other with the estimates of Costs.h.
#pragma once

#include "compiler/distribute/Costs.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace sluice {

struct Traffic {
  double bytes = 0;
  double messages = 0;
};

struct Prediction {
  double seconds = 0;
  /// For each function: the time in which it computes.
  llvm::SmallVector<double> busySeconds;
  /// By where it goes, as in `rank 0 to rank 1`.
  std::map<std::string, Traffic> cuts;
};

/// Takes a function for each rank, or the one that all `rankCount` replicas run.
Prediction predict(llvm::ArrayRef<mlir::func::FuncOp> functions, int64_t rankCount, Link network);

} // namespace sluice
