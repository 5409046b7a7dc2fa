// Lowers the nodes of one entry.
#pragma once

#include "compiler/lower/Lower.h"
#include "compiler/lower/Program.h"

namespace sluice::lower {

/// Appends the entry's function to `lowered`.
mlir::LogicalResult lowerEntry(graph::FuncOp entry, Program &program, mlir::ModuleOp lowered,
                               ShapeObserver observe);

/// Adds the initializer that gives variables their first values, before all entries.
mlir::LogicalResult lowerFirstValues(Program &program, mlir::ModuleOp lowered);

} // namespace sluice::lower
