// Copies the needed part of the file's graph into a function of its own, with all calls inlined.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace sluice::graph {

/// Values of the file's graph.
struct Cut {
  llvm::SmallVector<mlir::Value> feeds;
  llvm::SmallVector<mlir::Value> fetches;
  /// Control tokens.
  llvm::SmallVector<mlir::Value> targets;
};

/// The new function belongs to no module. It takes the feeds, and its nodes stand in the order in which they
/// run.
mlir::FailureOr<mlir::OwningOpRef<FuncOp>> flatten(const mlir::SymbolTable &functions, const Cut &cut,
                                                   llvm::StringRef name);

/// The same for the whole of a function of the library.
mlir::FailureOr<mlir::OwningOpRef<FuncOp>> flattenFunction(const mlir::SymbolTable &functions, FuncOp source,
                                                           llvm::StringRef name);

} // namespace sluice::graph
