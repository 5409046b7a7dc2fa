#include "compiler/lower/ops/StridedSlice.h"

using namespace mlir;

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

/// The bounds and strides are inputs 1 to 3.
static std::optional<Selection> findSelection(Node &node, ArrayRef<Size> shape) {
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
  int64_t unnamed = std::ssize(shape) - llvm::count_if(llvm::seq(count), usesAxis);
  if (unnamed < 0 || llvm::count_if(llvm::seq(count), isEllipsis) > 1) {
    (void)node.fail("it has more indices than the input has axes, or more than one ellipsis");
    return std::nullopt;
  }

  Selection selection;
  auto getNextSize = [&] { return shape[selection.starts.size()]; };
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
      (void)node.fail("a stride must not be 0");
      return std::nullopt;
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
  return selection;
}

Results lowerStridedSlice(Node &node) {
  Tensor x = node.input(0);
  std::optional<Selection> selection = findSelection(node, x.shape());
  return selection
             ? x.slice(selection->starts, selection->lengths, selection->strides).reshape(selection->result)
             : Results();
}

Results lowerStridedSliceGrad(Node &node) {
  std::optional<Shape> shape = node.shape(0);
  std::optional<Selection> selection = shape ? findSelection(node, *shape) : std::nullopt;
  if (!selection || !node.hasRank(4, std::ssize(selection->result)))
    return {};
  Tensor dy = node.input(4)
                  .withShape(selection->result, "the sizes of the gradient and the slice")
                  .reshape(selection->lengths);
  for (auto [axis, start, stride] : llvm::enumerate(selection->starts, selection->strides)) {
    if (stride > 0)
      continue;
    dy = dy.reverse(static_cast<int64_t>(axis));
    start = start + (selection->lengths[axis] - 1) * stride;
    stride = -stride;
  }
  return dy.pad(dy.scalar(0.0), selection->starts, *shape, selection->strides);
}

/// The last axes that are taken whole make up the rows of a scatter, so the work is that of the slice.
Results assignToSlice(Node &node, Tensor x) {
  Shape shape = x.shape();
  std::optional<Selection> selection = findSelection(node, shape);
  if (!selection || node.emit.hasFailed())
    return {};
  Tensor value = node.input(4);
  for (; value.rank() > std::ssize(selection->result);
       value = value.reshape(ArrayRef(value.shape()).drop_front()))
    node.emit.requireEqual(value.size(0), 1, "the size of an axis that the slice lacks and 1");
  value = value.broadcastTo(selection->result);

  size_t outer = shape.size();
  while (outer > 0 && selection->lengths[outer - 1] == shape[outer - 1] && selection->strides[outer - 1] == 1)
    --outer;
  Tensor rows = node.emit.integer(0);
  for (size_t axis = 0; axis < outer; ++axis)
    rows = (rows * rows.scalar(shape[axis])).insertAxis(rows.rank()) + rows.scalar(selection->starts[axis]) +
           node.emit.iota(selection->lengths[axis]) * rows.scalar(Size(selection->strides[axis]));
  return x.reshape({product(ArrayRef(shape).take_front(outer)), product(ArrayRef(shape).drop_front(outer))})
      .scatter(std::nullopt, rows, value)
      .reshape(shape);
}

} // namespace sluice::lower
