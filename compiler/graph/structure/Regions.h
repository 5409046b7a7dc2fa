// Builds and trims `graph.if` and `graph.while`, whose results are known only once their regions are filled.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace sluice::graph {

/// Replaces a branch or a loop, whose results have no uses, by one with results of these types.
mlir::Operation *setResultTypes(mlir::Operation *op, mlir::TypeRange types);

/// Removes the results of branches and loops that nothing uses, and then the branches that are empty.
void trimRegions(mlir::Block &block);

} // namespace sluice::graph
