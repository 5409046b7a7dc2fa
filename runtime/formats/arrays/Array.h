// A tensor that the executable owns.
#pragma once

#include "sluice.h"

#include <string>
#include <vector>

namespace sluice::runtime {

struct Array {
  int32_t dtype = 0;
  std::vector<int64_t> shape;
  std::vector<char> bytes;
  /// The elements, if they are strings.
  std::vector<std::string> strings;

  /// Lends the array to a call. The rank must be at most SLUICE_MAX_RANK.
  sluice_tensor asTensor();
};

int64_t countElements(const sluice_tensor &tensor);

/// `float32[2,?,3]`.
std::string describeType(int32_t dtype, const int64_t *shape, int32_t rank);

inline std::string describeType(const sluice_tensor_info &info) {
  return describeType(info.dtype, info.shape, info.rank);
}

} // namespace sluice::runtime
