// Orders the ops of an entry whose batch is split.
#pragma once

#include "compiler/prim/distribute/Layouts.h"

namespace sluice {

using Round = llvm::SmallVector<mlir::Operation *>;

/// All parts of the batch go through one round before any starts the next. A new round is needed for what
/// uses parts put together, and for what goes back to an earlier stage of a pipeline. So gradients travel
/// while the backward pass goes on, and no stage waits for a later one while it has other work. The
/// terminator is in none.
llvm::SmallVector<Round> findRounds(mlir::func::FuncOp function, const Layouts &layouts);

} // namespace sluice
