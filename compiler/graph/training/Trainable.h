// Which variables a training entry updates.
#pragma once

#include "dialects/graph/Signatures.h"

namespace sluice::graph {

inline constexpr llvm::StringLiteral kStepName = "global_step";

/// Changes the file's graph, so that all entries see it: the constants that `training` names become
/// variables, and there is a `global_step` with a value.
mlir::LogicalResult prepareVariables(FuncOp graph, mlir::DictionaryAttr training, mlir::SymbolTable &symbols,
                                     SignatureTable &signatures);

struct Trainable {
  NodeOp variable;
  mlir::RankedTensorType type;
  /// If the loss only looks up rows of the variable: the nodes that do. Else empty.
  llvm::SmallVector<NodeOp> gathers;
};

/// Empty after an error.
llvm::SmallVector<Trainable> findTrainable(FuncOp entry, mlir::Value loss, mlir::DictionaryAttr training,
                                           mlir::SymbolTable &symbols);

} // namespace sluice::graph
