// What makes two variable nodes the same variable.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace sluice::graph {

/// The symbol of the variable that a node declares: `container:name`, where the name is the node's
/// `shared_name` or else its own. The colon keeps it apart from functions and entries.
std::string getVariableSymbol(NodeOp variable);

/// The variable node that `handle` comes from, through identities, or null.
NodeOp findVariable(mlir::Value handle);

/// Declares the variable with the element type and shape that its node gives, unless it is declared already.
VariableOp declareVariable(NodeOp variable, mlir::SymbolTable &symbols);

} // namespace sluice::graph
