// Turns the `exec` ops of an entry into calls of launchers and of the runtime.
#pragma once

#include "compiler/cpu/Code.h"
#include "compiler/cpu/Program.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice::cpu {

/// Adds a `sluice_entry_function` that has the entry's interface attribute.
void emitEntry(mlir::func::FuncOp source, Program &program, Symbols &symbols);

} // namespace sluice::cpu
