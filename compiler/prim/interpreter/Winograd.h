// Transforms a constant filter for a `prim.winograd`.
#pragma once

#include "compiler/prim/interpreter/HostTensor.h"

namespace sluice {

/// From [taps, taps, in, out] to [points, points, in, out], rounded once.
HostTensor transformFilter(const HostTensor &filter, int64_t points);

} // namespace sluice
