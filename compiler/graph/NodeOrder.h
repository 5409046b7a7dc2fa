// Which nodes of a function run, and in which order.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace sluice::graph {

/// The ops that `roots` reach over data and control edges without passing a value in `cut`.
llvm::DenseSet<mlir::Operation *> findNeeded(mlir::ValueRange roots,
                                             const llvm::DenseSet<mlir::Value> &cut = {});

/// Whether the node is deeper than its inputs. Views and no-ops do no work, so they are not.
bool addsDepth(NodeOp node);

/// The needed nodes by depth, then by position, with each loop as one node. Reports a cycle that is not a
/// loop, and a root inside a loop.
mlir::FailureOr<llvm::SmallVector<NodeOp>> orderNodes(FuncOp function, mlir::ValueRange roots,
                                                      const llvm::DenseSet<mlir::Value> &cut = {});

/// Erases the nodes that neither a result nor a target of `function` needs.
void eraseUnneeded(FuncOp function);

} // namespace sluice::graph
