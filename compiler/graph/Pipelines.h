// What pruning does for queues, readers and data sets.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace sluice::graph {

/// Attributes of an entry: the symbol of the queue that it fills as a runner's thread, and the mark of a
/// function that a dataset of a data set calls, which is lowered there.
inline constexpr llvm::StringLiteral kFillsAttribute = "fills";
inline constexpr llvm::StringLiteral kDatasetFunctionAttribute = "stage";
/// The setting of an enqueue that does not wait for room.
inline constexpr llvm::StringLiteral kOverfillsSetting = "_overfills";

/// Gives the queues, readers and iterators a fingerprint of the graph's input pipelines, which becomes a part
/// of their keys. So a checkpoint's place in the data is not restored into a graph that reads other data.
void markPipelines(FuncOp graph, mlir::SymbolTable &symbols);
/// The key in a checkpoint for `name`, which is a part of the state of `resource`.
std::string getDataKey(NodeOp resource, const llvm::Twine &name);

/// `queue` is null after an error.
mlir::LogicalResult markRunner(FuncOp entry, NodeOp queue);

/// The symbol of the flat copy of a function that a node's lowering calls: that in `setting`, or else its
/// first. Empty if it has none.
std::string getDatasetFunction(NodeOp node, llvm::StringRef setting = "");
/// Adds those copies for the nodes of the entries, and for their own.
mlir::LogicalResult addDatasetFunctions(llvm::SmallVector<mlir::OwningOpRef<FuncOp>> &entries,
                                        const mlir::SymbolTable &symbols);

} // namespace sluice::graph
