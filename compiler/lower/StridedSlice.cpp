// Python's slicing, with ellipses, new axes and single indices.
#include "compiler/lower/OpTable.h"

namespace sluice::lower {

namespace {
/// The slice of each axis of the input, and the shape that the result is given.
struct Selection {
  Shape starts;
  Shape lengths;
  Axes strides;
  Shape result;

  void add(Size start, Size length, int64_t stride) {
    starts.push_back(start);
    lengths.push_back(length);
    strides.push_back(stride);
  }
};
} // namespace

static Size fromEnd(Size index, Size size) { return select(index < 0, index + size, index); }

/// A missing bound is the whole way in that direction.
static void addRange(Selection &selection, Size size, std::optional<Size> begin, std::optional<Size> end,
                     int64_t stride) {
  Size first = stride > 0 ? 0 : size - 1;
  Size beyond = stride > 0 ? size : -1;
  auto place = [&](Size index) {
    return stride > 0 ? clamp(fromEnd(index, size), first, beyond)
                      : clamp(fromEnd(index, size), beyond, first);
  };
  Size start = begin ? place(*begin) : first;
  Size stop = end ? place(*end) : beyond;
  Size length = ceilDiv(maximum(stride > 0 ? stop - start : start - stop, 0), std::abs(stride));
  selection.add(start, length, stride);
  selection.result.push_back(length);
}

Results lowerStridedSlice(Node &node) {
  Tensor x = node.input(0);
  std::optional<Axes> strides = node.constants(3);
  if (!strides)
    return {};
  int64_t count = std::ssize(*strides);
  std::optional<Shape> begins = node.sizes(1, count);
  std::optional<Shape> ends = node.sizes(2, count);
  if (!begins || !ends)
    return {};
  auto isSet = [&](const char *mask, int64_t item) {
    return item < 64 && (node.integer(mask) >> item & 1) != 0;
  };
  auto isEllipsis = [&](int64_t item) { return isSet("ellipsis_mask", item); };
  auto usesAxis = [&](int64_t item) { return !isEllipsis(item) && !isSet("new_axis_mask", item); };
  int64_t unnamed = x.rank() - llvm::count_if(llvm::seq(count), usesAxis);
  if (unnamed < 0 || llvm::count_if(llvm::seq(count), isEllipsis) > 1)
    return node.fail("it has more indices than the input has axes, or more than one ellipsis");

  Selection selection;
  auto getNextSize = [&] { return x.size(std::ssize(selection.starts)); };
  auto takeUnnamedAxes = [&] {
    for (; unnamed > 0; --unnamed)
      addRange(selection, getNextSize(), std::nullopt, std::nullopt, 1);
  };
  for (int64_t item = 0; item < count; ++item) {
    int64_t stride = std::clamp<int64_t>((*strides)[item], -INT32_MAX, INT32_MAX);
    if (isEllipsis(item)) {
      takeUnnamedAxes();
    } else if (!usesAxis(item)) {
      selection.result.push_back(1);
    } else if (stride == 0) {
      return node.fail("a stride must not be 0");
    } else if (isSet("shrink_axis_mask", item)) {
      node.emit.require(stride > 0, "a single index needs a positive stride");
      Size index = fromEnd((*begins)[item], getNextSize());
      node.emit.require(index >= 0 && index < getNextSize(),
                        "the index {} is out of range for an axis of size {}",
                        {(*begins)[item], getNextSize()});
      selection.add(index, 1, 1);
    } else {
      addRange(selection, getNextSize(),
               isSet("begin_mask", item) ? std::nullopt : std::optional((*begins)[item]),
               isSet("end_mask", item) ? std::nullopt : std::optional((*ends)[item]), stride);
    }
  }
  takeUnnamedAxes();
  return x.slice(selection.starts, selection.lengths, selection.strides).reshape(selection.result);
}

} // namespace sluice::lower
