#include "runtime/formats/arrays/Elements.h"

#include "runtime/base/Half.h"
#include "runtime/base/Tensors.h"
#include "runtime/formats/arrays/Literal.h"

#include <cmath>
#include <limits>
#include <utility>

namespace sluice::runtime {

void appendReal(Array &array, double value) {
  switch (getPartType(array.dtype)) {
  case SLUICE_FLOAT16:
    append(array, floatToHalf(static_cast<float>(value)));
    break;
  case SLUICE_BFLOAT16:
    append(array, floatToBFloat16(static_cast<float>(value)));
    break;
  case SLUICE_FLOAT32:
    append(array, static_cast<float>(value));
    break;
  default:
    append(array, value);
  }
}

double getReal(const sluice_tensor &tensor, int64_t index) {
  switch (getPartType(tensor.dtype)) {
  case SLUICE_FLOAT16:
    return halfToFloat(static_cast<const uint16_t *>(tensor.data)[index]);
  case SLUICE_BFLOAT16:
    return bfloat16ToFloat(static_cast<const uint16_t *>(tensor.data)[index]);
  case SLUICE_FLOAT32:
    return static_cast<const float *>(tensor.data)[index];
  default:
    return static_cast<const double *>(tensor.data)[index];
  }
}

static bool appendIfClose(Array &array, double value) {
  auto rounded = static_cast<float>(value);
  if (std::isinf(rounded) && !std::isinf(value) && getPartType(array.dtype) != SLUICE_FLOAT64)
    return false;
  appendReal(array, value);
  return array.dtype != SLUICE_FLOAT16 || std::isnan(value) || halfToFloat(floatToHalf(rounded)) == rounded;
}

template <typename T>
static bool isExactly(int64_t value) {
  return std::in_range<T>(value);
}

/// The greatest value of 64 bits is no double, so the test is against the power of two above it.
template <typename T>
static bool isExactly(double value) {
  return value == std::trunc(value) && value >= static_cast<double>(std::numeric_limits<T>::min()) &&
         value < std::ldexp(1.0, std::numeric_limits<T>::digits);
}

/// False if the array's type has no value that is close enough.
template <typename Number>
static bool appendConverted(Array &array, Number value) {
  if (isComplex(array.dtype))
    return appendIfClose(array, static_cast<double>(value)) && appendIfClose(array, 0);
  if (isFloat(array.dtype))
    return appendIfClose(array, static_cast<double>(value));
  if (array.dtype == SLUICE_BOOL)
    return (value == 0 || value == 1) && append(array, value == 1);
  return visitInteger(array.dtype, [&]<typename T>(T) {
    return isExactly<T>(value) && append(array, static_cast<T>(value));
  });
}

static bool appendElement(Array &array, const sluice_tensor &source, int64_t index) {
  if (source.dtype == SLUICE_INT64)
    return appendConverted(array, static_cast<const int64_t *>(source.data)[index]);
  if (isComplex(source.dtype))
    return appendIfClose(array, getReal(source, 2 * index)) &&
           appendIfClose(array, getReal(source, 2 * index + 1));
  return appendConverted(array, getReal(source, index));
}

static bool converts(int32_t from, int32_t to) {
  if (from == SLUICE_INT64 || from == SLUICE_FLOAT64)
    return to != from && to != SLUICE_STRING;
  return (from == SLUICE_COMPLEX128 && to == SLUICE_COMPLEX64) ||
         (from == SLUICE_FLOAT32 && to == SLUICE_BFLOAT16);
}

Result<Array> convertDefaultType(Array array, int32_t dtype) {
  if (!converts(array.dtype, dtype))
    return array;
  sluice_tensor source = array.asTensor();
  int64_t count = countElements(source);
  Array converted = {.dtype = dtype, .shape = array.shape};
  converted.bytes.reserve(count * getDTypeBytes(dtype));
  for (int64_t index = 0; index < count; ++index) {
    if (appendElement(converted, source, index))
      continue;
    sluice_tensor element = {.data = &array.bytes[index * getDTypeBytes(array.dtype)], .dtype = array.dtype};
    return Problem{std::string("must be ") + getDTypeName(dtype) + ", but is " + getDTypeName(array.dtype) +
                   ", and a conversion would change its value " + formatLiteral(element)};
  }
  return converted;
}

} // namespace sluice::runtime
