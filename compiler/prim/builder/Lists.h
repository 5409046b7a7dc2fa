// The lists of the runtime.
#pragma once

#include "compiler/prim/builder/Emitter.h"
#include "runtime/ops/ListKinds.h"

namespace sluice {

/// `flags` are ListFlags. `elementShape` is a vector of i64, or a scalar if the rank is unknown.
Tensor makeList(Emitter &emit, Size size, int64_t flags, Size limit, Tensor elementShape);
Size getListSize(Tensor list);

} // namespace sluice
