// Numbers in text, and elements whose type is known only at run time.
#pragma once

#include "sluice.h"

#include <string_view>

namespace sluice::runtime {

/// Reads the element `index` of `numbers`, which are floats or integers of 32 or 64 bits. Whitespace may
/// surround the number. False if it is malformed, or is an integer that does not fit.
bool parseNumber(std::string_view text, int32_t dtype, void *numbers, int64_t index);

/// An element of any integer type, or a bool.
int64_t loadInteger(int32_t dtype, const void *elements, int64_t index);
/// An element of any floating-point type. Of a complex type, `index` counts the parts.
double loadReal(int32_t dtype, const void *elements, int64_t index);

inline bool isComplex(int32_t dtype) { return dtype == SLUICE_COMPLEX64 || dtype == SLUICE_COMPLEX128; }

inline bool isUnsigned(int32_t dtype) {
  return dtype == SLUICE_UINT8 || dtype == SLUICE_UINT16 || dtype == SLUICE_UINT32 || dtype == SLUICE_UINT64;
}

inline bool isReal(int32_t dtype) {
  return dtype == SLUICE_FLOAT16 || dtype == SLUICE_BFLOAT16 || dtype == SLUICE_FLOAT32 ||
         dtype == SLUICE_FLOAT64;
}

} // namespace sluice::runtime
