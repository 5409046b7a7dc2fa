// Streaming: inputs that take the previous call's outputs.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace sluice::graph {

/// Replaces each input that `state` names by a variable that starts as zeros, and stores the output that it
/// maps to there at the end of the call. Entries that carry inputs of one name share their variable.
mlir::LogicalResult carryState(FuncOp entry, mlir::DictionaryAttr state, mlir::SymbolTable &symbols);

} // namespace sluice::graph
