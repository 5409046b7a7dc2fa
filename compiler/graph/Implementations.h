// A file may hold several functions for one job, each for its kind of device.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/StringMap.h"

namespace sluice::graph {

/// Chooses among the functions that implement one interface, as TensorFlow's optimiser does on a CPU.
class Implementations {
public:
  explicit Implementations(const mlir::SymbolTable &functions);

  /// The one that runs for a call of `named`, which is mostly that itself.
  FuncOp choose(FuncOp named) const;

private:
  llvm::StringMap<FuncOp> forCpu;
};

} // namespace sluice::graph
