// Conversions between float and the two 16-bit formats, rounding to nearest even.
#pragma once

#include <bit>
#include <cstdint>

namespace sluice::runtime {

inline float bfloat16ToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t floatToBFloat16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  if (value != value)
    return bits >> 16 | 0x40;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline float halfToFloat(uint16_t bits) {
  uint32_t sign = (bits & 0x8000U) << 16;
  uint32_t exponent = bits >> 10 & 0x1f;
  uint32_t fraction = bits & 0x3ff;
  if (exponent == 0)
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(fraction) * 0x1p-24F));
  uint32_t wideExponent = exponent == 0x1f ? 0xff : exponent + (127 - 15);
  return std::bit_cast<float>(sign | wideExponent << 23 | fraction << 13);
}

inline uint16_t floatToHalf(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  uint32_t sign = bits >> 16 & 0x8000;
  bits &= 0x7fffffff;
  auto magnitude = std::bit_cast<float>(bits);
  if (value != value)
    return sign | 0x7e00;
  if (magnitude >= 65520.0F)
    return sign | 0x7c00;
  // Beside 0.5 a float's last bit is worth 2^-24, as a denormal half's is, so the addition does the rounding.
  if (magnitude < 0x1p-14F)
    return sign | (std::bit_cast<uint32_t>(magnitude + 0.5F) - std::bit_cast<uint32_t>(0.5F));
  bits += 0xfff + (bits >> 13 & 1);
  return sign | ((bits >> 13) - ((127 - 15) << 10));
}

} // namespace sluice::runtime
