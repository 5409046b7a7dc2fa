// What a graph does differently while it is trained: it updates the statistics of its batch normalisations,
// and drops units out.
#pragma once

#include "compiler/graph/Flatten.h"
#include "compiler/graph/TensorLookup.h"

namespace sluice::graph {

/// Adds the nodes that average the statistics which the cut computes to its targets. `listed` names the
/// graph's own update ops, and may be null.
void addStatisticUpdates(const mlir::SymbolTable &functions, const TensorLookup &lookup,
                         mlir::ArrayAttr listed, Cut &cut);

/// Warns if the loss of a flat entry is computed as it would be for inference.
void warnOfInferenceMode(FuncOp entry, mlir::Value loss);

} // namespace sluice::graph
