// Follows a change in the shape of a loop's variable through the loop's body.
//
// Say that `a` grows in each trip, `b` takes the old `a`, and `c` the old `b`. Lowering the body shows only
// that `a` varies. Lowering it again shows it for `b`, and so on, which takes quadratic time for many
// variables. So this lowers again only the ops whose inputs have changed, until nothing more does. What it
// emits is thrown away with the attempt.
#pragma once

#include "compiler/lower/State.h"

namespace sluice::lower {

/// Call it at the end of the body, after a variable's abstraction has widened. `isOutside` tells the sizes
/// that are the same in all trips.
void spreadWidening(State &state, graph::WhileOp loop, llvm::function_ref<bool(Size)> isOutside);

} // namespace sluice::lower
