// The special functions that other families use. They take float64.
#pragma once

#include "compiler/prim/builder/Tensor.h"

namespace sluice::lower {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensor logGamma(Tensor x);
Tensor inverseErf(Tensor y);
/// The derivative of a sample of the gamma distribution by its shape. Both have one shape.
Tensor getGammaSampleSlope(Tensor alpha, Tensor sample);

} // namespace sluice::lower
