// Sees through a slice that only takes a concatenation apart again.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice::lower {

/// The same elements, as the tensor that they were before they were joined with others, if there is one.
/// Decoders append a step to their cache and cut it off again, and only the original can be updated in place.
Tensor unjoin(Tensor x);

} // namespace sluice::lower
