// Plays the processes of an entry against each other with the estimates of Costs.h.
#pragma once

#include "compiler/prim/distribute/Costs.h"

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
  /// By where it goes, as in `process 0 to process 1`.
  std::map<std::string, Traffic> cuts;
};

/// Takes a function for each process, or the one that all `processCount` replicas run.
Prediction predict(llvm::ArrayRef<mlir::func::FuncOp> functions, int64_t processCount, Link network);

} // namespace sluice
