// Lowers the nodes of one entry.
#pragma once

#include "compiler/lower/Program.h"

namespace sluice::lower {

/// Appends the entry's function to `lowered`.
mlir::LogicalResult lowerEntry(graph::FuncOp entry, Program &program, mlir::ModuleOp lowered);

/// Adds the initializer that gives variables their first values, before all entries.
mlir::LogicalResult lowerFirstValues(Program &program, mlir::ModuleOp lowered);

/// Lists every op of the module that cannot be compiled, so that the user learns of them all at once.
mlir::LogicalResult reportUnsupported(mlir::ModuleOp module);

} // namespace sluice::lower
