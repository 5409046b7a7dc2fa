// The constants of the scaled exponential linear unit, which its gradients share.
#pragma once

namespace sluice {

inline constexpr double kSeluScale = 1.0507009873554804934193349852946;
inline constexpr double kSeluAlpha = 1.6732632423543772848170429916717;

} // namespace sluice
