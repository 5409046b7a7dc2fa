// What the recurrent ops share.
#pragma once

#include "compiler/lower/OpRecord.h"

namespace sluice::lower {

inline Tensor hyperbolicTangent(Tensor x) { return map(Function::Tanh, {x}); }

/// One of the equally wide gates that lie side by side along the last axis.
inline Tensor getGate(Tensor gates, int64_t number, Size width) {
  return gates.slice(gates.rank() - 1, width * number, width);
}

} // namespace sluice::lower
