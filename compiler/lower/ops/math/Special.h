// The special functions that other families use. They take float64.
#pragma once

#include "compiler/prim/builder/Tensor.h"

namespace sluice::lower {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensor inverseErf(Tensor y);

} // namespace sluice::lower
