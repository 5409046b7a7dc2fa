// Rectangular parts of row-major tensors, as the partitions of a variable are.
#pragma once

#include "runtime/base/Tensors.h"

#include <string_view>

namespace sluice::runtime {

struct Slice {
  const int64_t *wholeShape;
  const int64_t *starts;
  const int64_t *sizes;
  int32_t rank;

  bool isInside() const;
  int64_t countElements() const { return runtime::countElements(sizes, rank); }
  /// `width` is the size of an element.
  void copyIntoWhole(const char *part, char *whole, int64_t width) const;
  void copyFromWhole(const char *whole, char *part, int64_t width) const;
};

/// How a saver names a slice: the sizes of the whole, then `start,length` or `-` for each axis: `11 7 4,4:-`.
struct SliceSpec {
  /// False if the text is malformed, or the slice is not inside the whole.
  bool parse(std::string_view text);
  Slice getSlice() const { return {wholeShape, starts, sizes, rank}; }

  int32_t rank = 0;
  int64_t wholeShape[SLUICE_MAX_RANK];
  int64_t starts[SLUICE_MAX_RANK];
  int64_t sizes[SLUICE_MAX_RANK];
};

} // namespace sluice::runtime
