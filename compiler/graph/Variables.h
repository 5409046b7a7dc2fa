// What makes two variable nodes the same variable.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace sluice::graph {

/// The keys that Sluice adds to a checkpoint start with this.
inline constexpr llvm::StringLiteral kOwnKeyPrefix = "_sluice/";
/// The attribute of a variable that `--mutable` names, which the host may fill or change.
inline constexpr llvm::StringLiteral kSettableAttribute = "settable";
/// The setting of the assignment that `--state` adds, which follows all else.
inline constexpr llvm::StringLiteral kCarrySetting = "_carries_state";
/// Marks a `Relu` or `Relu6` whose gradient is taken from its primitives.
inline constexpr llvm::StringLiteral kDifferentiatedSetting = "_differentiated";

llvm::SmallVector<FuncOp> getGraphEntries(mlir::ModuleOp module);

/// The symbol of the variable or table that a node declares: `container:name`, where the name is the node's
/// `shared_name` or else its own. The colon keeps it apart from functions and entries.
std::string getVariableSymbol(NodeOp variable);

/// The name that users know. Most containers have none.
inline llvm::StringRef getVariableName(llvm::StringRef symbol) { return symbol.ltrim(':'); }

/// The variable node that `handle` comes from, through identities, or null.
NodeOp findVariable(mlir::Value handle);

/// Declares the variable with the element type and shape that its node gives, unless it is declared already.
/// Until a saver gives it a key, it is saved under one of Sluice's own.
VariableOp declareVariable(NodeOp variable, mlir::SymbolTable &symbols);

} // namespace sluice::graph
