// How mutable tables meet checkpoints. A checkpoint holds one as two tensors, `KEY-keys` and `KEY-values`.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/StringMap.h"

namespace sluice::graph {

/// The settings that `bindTables` gives the node of a table.
inline constexpr llvm::StringLiteral kTableKeySetting = "_checkpoint_key";
inline constexpr llvm::StringLiteral kSavedKeysSetting = "_saved_keys";
inline constexpr llvm::StringLiteral kSavedValuesSetting = "_saved_values";

bool isMutableTable(NodeOp node);

/// Unless a saver has given the table a key, it is saved under one of Sluice's own.
std::string getTableKey(NodeOp table);

/// Gives the tables their first entries. `keys` has the key of each that a saver restores, by its symbol.
/// Any other goes by the name of its node, if the checkpoint knows that.
mlir::LogicalResult bindTables(mlir::ModuleOp module, const llvm::StringMap<std::string> &keys,
                               CheckpointOp checkpoint);

} // namespace sluice::graph
