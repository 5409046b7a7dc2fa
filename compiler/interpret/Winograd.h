// The filter of a `prim.winograd`, which gives that op its meaning.
#pragma once

#include "compiler/interpret/HostTensor.h"

namespace sluice {

/// From [taps, taps, in, out] to [points, points, in, out], rounded once.
HostTensor transformFilter(const HostTensor &filter, int64_t points);

/// The other way.
HostTensor recoverFilter(const HostTensor &transformed, int64_t taps);

} // namespace sluice
