#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/graph/GraphDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/graph/GraphTypes.h.inc"

namespace sluice::graph {

/// The symbol of the file's own graph. No TensorFlow function can have this name.
inline constexpr llvm::StringLiteral kMainGraph = "<graph>";

/// Calls a node's first output after the node, and its token `<node>_done`.
void nameResults(mlir::Operation *node, llvm::StringRef name, mlir::OpAsmSetValueNameFn setName);

} // namespace sluice::graph

#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.h.inc"
