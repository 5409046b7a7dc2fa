#pragma once

#include "dialects/common/Dialect.h"
#include "dialects/graph/OpTraits.h"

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

/// The attribute of the module that holds the bytes of a SavedModel's assets, by the names that the graph
/// uses.
inline constexpr llvm::StringLiteral kAssetsAttribute = "graph.assets";

} // namespace sluice::graph

#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.h.inc"
