#include "runtime/formats/Slices.h"

#include <charconv>

namespace sluice::runtime {

bool Slice::isInside() const {
  for (int32_t axis = 0; axis < rank; ++axis)
    if (starts[axis] < 0 || sizes[axis] < 0 || sizes[axis] > wholeShape[axis] - starts[axis])
      return false;
  return true;
}

/// Visits each contiguous run of elements with its position in the whole and in the part, and its length.
template <typename Visitor>
static void forEachRun(const Slice &slice, Visitor visit) {
  int64_t length = slice.rank == 0 ? 1 : slice.sizes[slice.rank - 1];
  for (int64_t inPart = 0, count = slice.countElements(); inPart < count; inPart += length) {
    int64_t inWhole = 0;
    int64_t stride = 1;
    int64_t rest = inPart;
    for (int32_t axis = slice.rank; axis-- > 0;) {
      inWhole += (slice.starts[axis] + rest % slice.sizes[axis]) * stride;
      rest /= slice.sizes[axis];
      stride *= slice.wholeShape[axis];
    }
    visit(inWhole, inPart, length);
  }
}

void Slice::copyIntoWhole(const char *part, char *whole, int64_t width) const {
  forEachRun(*this, [&](int64_t inWhole, int64_t inPart, int64_t length) {
    std::memcpy(whole + inWhole * width, part + inPart * width, length * width);
  });
}

void Slice::copyFromWhole(const char *whole, char *part, int64_t width) const {
  forEachRun(*this, [&](int64_t inWhole, int64_t inPart, int64_t length) {
    std::memcpy(part + inPart * width, whole + inWhole * width, length * width);
  });
}

bool SliceSpec::parse(std::string_view text) {
  auto take = [&](char letter) {
    bool found = text.starts_with(letter);
    text.remove_prefix(found ? 1 : 0);
    return found;
  };
  auto takeNumber = [&](int64_t &number) {
    auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    text.remove_prefix(end - text.begin());
    return error == std::errc() && number >= 0;
  };
  for (rank = 0; text.find(' ') != std::string_view::npos; ++rank)
    if (rank == SLUICE_MAX_RANK || !takeNumber(wholeShape[rank]) || !take(' '))
      return false;
  for (int32_t axis = 0; axis < rank; ++axis) {
    starts[axis] = 0;
    sizes[axis] = wholeShape[axis];
    if (axis > 0 && !take(':'))
      return false;
    if (!take('-') && (!takeNumber(starts[axis]) || !take(',') || !takeNumber(sizes[axis])))
      return false;
  }
  return text.empty() && getSlice().isInside();
}

} // namespace sluice::runtime
