// Weights that came from 16-bit floats have been widened like all factors. Tiles can widen them too, so the
// program need not hold the wide ones.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/prim/builder/Tensor.h"

namespace sluice::cpu {

/// `weights` as float16 or bfloat16, if they are a large constant that loses nothing by that. Otherwise they
/// stay as they are.
Tensor narrowExactly(Tensor weights, const Target &target);

} // namespace sluice::cpu
