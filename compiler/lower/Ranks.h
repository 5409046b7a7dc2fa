// Ranks that are known only at run time. `prim` has none, so they end here, in one of two ways.
//
// A tensor of such an *open* rank travels at the highest that it may have, with leading axes of size 1, and
// beside it the true rank. Element-wise ops and reshapes need no more than that.
//
// Any other op is lowered once for each rank that it can take, in branches. The same serves each small number
// that decides a rank, such as the length of a shape: see `State::choose`.
#pragma once

#include "compiler/lower/State.h"

namespace sluice::lower {

/// `padded` has at least the highest of `ranks`. If that is the only one, the result is a plain tensor.
LoweredValue withOpenRank(Tensor padded, Choices ranks, Size rank);

/// Adds leading axes of size 1, or drops them.
Tensor toRank(Tensor x, int64_t rank);
/// The tensor, where it is known to have `rank`.
Tensor atRank(const LoweredValue &lowered, int64_t rank);

Size getRank(const LoweredValue &lowered);
Choices getRanks(const LoweredValue &lowered);

/// The result of broadcasting `inputs`, of which some have an open rank.
LoweredValue withBroadcastRank(Tensor padded, llvm::ArrayRef<LoweredValue> inputs);

/// The values up to `most` that a size may have, as far as its arithmetic tells.
Choices findPossible(Size size, int64_t most = kHighestOpenRank);

/// Lowers a node again for each choice with which it has no error. Any other fails the call.
LoweredValues branchOver(State &state, const State::OpenChoice &open,
                         llvm::function_ref<LoweredValues()> lowerNode);

} // namespace sluice::lower
