// The instance's seed. A random node without seeds takes it as `seed2`, and a hash of its name as `seed`.
#pragma once

#include "compiler/lower/State.h"

namespace sluice::lower {

/// The seed in force, which may have come from a checkpoint or from another instance of the container.
Size loadSeed(State &state);

/// For the first initializer: the seed that the instance was created with, and the variable that keeps it.
Tensor getFirstSeed(Emitter &emit);
bool holdsSeed(const Object &variable);

} // namespace sluice::lower
