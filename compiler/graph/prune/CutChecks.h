// What can be wrong with where an entry cuts the file's graph.
#pragma once

#include "compiler/graph/Flatten.h"
#include "dialects/graph/Signatures.h"

namespace sluice::graph {

/// Reports a feed inside a loop.
mlir::LogicalResult checkFeeds(const Cut &cut);

/// Reports a fed ref that `entry` assigns to.
mlir::LogicalResult checkFedRefs(FuncOp entry, SignatureTable &signatures);

/// Warns of each assignment that is left out although its loop runs.
void warnOfPrunedAssignments(llvm::StringRef entry, const Cut &cut, SignatureTable &signatures);

} // namespace sluice::graph
