#include "runtime/formats/arrays/Array.h"

#include "runtime/base/Error.h"
#include "runtime/base/Tensors.h"

#include <algorithm>

namespace sluice::runtime {

sluice_tensor Array::asTensor() {
  if (dtype == SLUICE_STRING) {
    bytes.resize(strings.size() * sizeof(sluice_string));
    std::ranges::transform(strings, reinterpret_cast<sluice_string *>(bytes.data()),
                           [](const std::string &text) { return sluice_string{text.data(), text.size()}; });
  }
  sluice_tensor tensor = {.data = bytes.data(), .dtype = dtype, .rank = static_cast<int32_t>(shape.size())};
  std::ranges::copy(shape, tensor.shape);
  return tensor;
}

int64_t countElements(const sluice_tensor &tensor) { return countElements(tensor.shape, tensor.rank); }

std::string describeType(int32_t dtype, const int64_t *shape, int32_t rank) {
  return Message().append("%s", getDTypeName(dtype)).appendShape(shape, rank).text();
}

} // namespace sluice::runtime
