// Builds `scf.if` and `scf.while` around data, whose types are known only once the regions are lowered.
#pragma once

#include "compiler/lower/State.h"

namespace sluice::lower {

/// Lowers one side of a branch. A side that gives no data, as after a failed check, gives dead ones.
using BranchBody = llvm::function_ref<LoweredValues(bool side)>;

/// If the condition is known, only that side is lowered.
LoweredValues emitBranch(State &state, Condition condition, BranchBody body);

/// Lowers a region of a `graph.while`, from its arguments to what it yields.
using RegionBody = llvm::function_ref<LoweredValues(mlir::Region &, LoweredValues)>;

LoweredValues emitLoop(State &state, graph::WhileOp loop, const LoweredValues &initial, RegionBody body);

/// Whether a scalar bool is true. A dead one is not.
Condition toCondition(State &state, const LoweredValue &lowered);

} // namespace sluice::lower
