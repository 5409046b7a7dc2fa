// Python's slicing, with ellipses, new axes and single indices.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

Results lowerStridedSlice(Node &node);
Results lowerStridedSliceGrad(Node &node);

/// `x` with the slice that inputs 1 to 3 describe replaced by input 4, which is broadcast.
Results assignToSlice(Node &node, Tensor x);

} // namespace sluice::lower
