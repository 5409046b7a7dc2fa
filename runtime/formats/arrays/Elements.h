// The elements of an array as values of C++.
#pragma once

#include "runtime/base/Result.h"
#include "runtime/formats/arrays/Array.h"

namespace sluice::runtime {

/// Calls `visit` with a value of the C++ type of an integer `dtype`.
template <typename Visitor>
auto visitInteger(int32_t dtype, Visitor visit) {
  switch (dtype) {
  case SLUICE_INT8:
    return visit(int8_t{0});
  case SLUICE_INT16:
    return visit(int16_t{0});
  case SLUICE_INT32:
    return visit(int32_t{0});
  case SLUICE_INT64:
    return visit(int64_t{0});
  case SLUICE_UINT8:
    return visit(uint8_t{0});
  case SLUICE_UINT16:
    return visit(uint16_t{0});
  case SLUICE_UINT32:
    return visit(uint32_t{0});
  default:
    return visit(uint64_t{0});
  }
}

/// Always true, so that it can end a chain of conditions.
template <typename T>
bool append(Array &array, T value) {
  const auto *bytes = reinterpret_cast<const char *>(&value);
  array.bytes.insert(array.bytes.end(), bytes, bytes + sizeof value);
  return true;
}

/// Rounds `value` for an array of floats, or for the next part in one of complex numbers.
void appendReal(Array &array, double value);

/// An element of a tensor of floats, or a part in one of complex numbers.
double getReal(const sluice_tensor &tensor, int64_t index);

inline bool isFloat(int32_t dtype) {
  return dtype == SLUICE_FLOAT16 || dtype == SLUICE_BFLOAT16 || dtype == SLUICE_FLOAT32 ||
         dtype == SLUICE_FLOAT64;
}

inline bool isComplex(int32_t dtype) { return dtype == SLUICE_COMPLEX64 || dtype == SLUICE_COMPLEX128; }

/// The type of the two parts of a complex number. Any other type is its own.
inline int32_t getPartType(int32_t dtype) {
  if (!isComplex(dtype))
    return dtype;
  return dtype == SLUICE_COMPLEX64 ? SLUICE_FLOAT32 : SLUICE_FLOAT64;
}

/// Converts an array of one of NumPy's default types, unless a value would change by more than float32's
/// rounding. NumPy has no bfloat16, so that is rounded from float32. Any other array stays as it is.
/// A problem's message lacks its subject.
Result<Array> convertDefaultType(Array array, int32_t dtype);

} // namespace sluice::runtime
