// What makes two variable nodes the same variable.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "llvm/Support/GlobPattern.h"

namespace sluice::graph {

/// On a variable that the checkpoint holds as a second copy of another: the symbol of that one.
inline constexpr llvm::StringLiteral kCopyOfAttribute = "graph.copy_of";

/// The keys that Sluice adds to a checkpoint start with this.
inline constexpr llvm::StringLiteral kOwnKeyPrefix = "_sluice/";
/// The attribute of a variable that `--mutable` names, which the host may fill or change.
inline constexpr llvm::StringLiteral kSettableAttribute = "settable";
/// The attribute of a variable that `--train` has made of a constant.
inline constexpr llvm::StringLiteral kWasConstantAttribute = "was_constant";
/// The setting of the updates that `--state` and `--minimize` add. They follow all else, so they race with
/// nothing.
inline constexpr llvm::StringLiteral kLastSetting = "_comes_last";
/// The setting of a constant of strings that `--bind` or an asset has put in the place of a tensor.
inline constexpr llvm::StringLiteral kBoundSetting = "_bound";

llvm::SmallVector<FuncOp> getGraphEntries(mlir::ModuleOp module);

/// The symbol of the variable or table that a node declares: `container:name`, where the name is the node's
/// `shared_name` or else its own. The colon keeps it apart from functions and entries.
std::string getVariableSymbol(NodeOp variable);

/// Whether the node makes a new, empty variable each time that it runs.
bool isAnonymous(NodeOp variable);

/// The name that users know. Most containers have none.
inline llvm::StringRef getVariableName(llvm::StringRef symbol) { return symbol.ltrim(':'); }

/// The variable node that `handle` comes from, through identities, or null.
NodeOp findVariable(mlir::Value handle);

/// Declares the variable with the element type and shape that its node gives, unless it is declared already.
/// Until a saver gives it a key, it is saved under one of Sluice's own.
VariableOp declareVariable(NodeOp variable, mlir::SymbolTable &symbols);

/// A pattern may also be a variable's key, or its node's name with a port.
bool matches(const llvm::GlobPattern &pattern, VariableOp variable);

/// Whether a gradient is taken by the variable that the node declares.
bool isDifferentiatedBy(NodeOp variable);

} // namespace sluice::graph
