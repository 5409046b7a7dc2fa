// The functions of `special_function`, which take series and continued fractions of varying length.
#pragma once

#include <cstdint>

namespace sluice::runtime {

enum class SpecialFunction : uint8_t {
  // Of x. The modified Bessel functions are scaled by exp(-|x|) and exp(x).
  BesselI0Scaled,
  BesselI1Scaled,
  BesselJ0,
  BesselJ1,
  BesselK0Scaled,
  BesselK1Scaled,
  BesselY0,
  BesselY1,
  Dawson,
  ExponentialIntegral,
  FresnelCosine,
  FresnelSine,
  Spence,
  // Of a and x: the regularized incomplete gamma functions, the first one's derivative by a, and that of a
  // sample x of the gamma distribution.
  LowerGamma,
  UpperGamma,
  LowerGammaSlope,
  GammaSampleSlope,
  // Of a, b and x.
  IncompleteBeta,
};

/// Outside its domain a function gives NaN.
double evaluate(SpecialFunction function, double first, double second = 0, double third = 0);

} // namespace sluice::runtime
