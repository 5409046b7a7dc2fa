#include "compiler/lower/ops/array/StridedSlice.h"

using namespace mlir;

namespace sluice::lower {

namespace {
/// The slice of each axis of the input, and the shape that the result is given.
struct Selection {
  Shape starts;
  Shape lengths;
  Shape strides;
  Shape result;

  void add(Size start, Size length, Size stride) {
    starts.push_back(start);
    lengths.push_back(length);
    strides.push_back(stride);
  }

  bool hasKnownStrides() const {
    return llvm::all_of(strides, [](Size stride) { return stride.getKnown().has_value(); });
  }
  Axes getKnownStrides() const { return llvm::map_to_vector(strides, std::mem_fn(&Size::getStatic)); }

  Tensor getIndices(Emitter &emit, size_t axis) const {
    return emit.integer(starts[axis]) + emit.iota(lengths[axis]) * emit.integer(strides[axis]);
  }
};
} // namespace

static Size fromEnd(Size index, Size size) { return select(index < 0, index + size, index); }

/// A missing bound is the whole way in that direction.
static void addRange(Selection &selection, Size size, std::optional<Size> begin, std::optional<Size> end,
                     Size stride) {
  Condition ascends = stride > 0;
  Size first = select(ascends, 0, size - 1);
  Size beyond = select(ascends, size, -1);
  auto place = [&](Size index) {
    return clamp(fromEnd(index, size), select(ascends, first, beyond), select(ascends, beyond, first));
  };
  Size start = begin ? place(*begin) : first;
  Size stop = end ? place(*end) : beyond;
  Size step = select(ascends, stride, -stride);
  Size length = floorDiv(maximum(select(ascends, stop - start, start - stop), 0) + step - 1, step);
  selection.add(start, length, stride);
  selection.result.push_back(length);
}

/// The bounds and strides are inputs 1 to 3.
static std::optional<Selection> findSelection(Node &node, ArrayRef<Size> shape) {
  std::optional<Shape> strides = node.sizes(3);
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
    Size stride = clamp((*strides)[item], -INT32_MAX, INT32_MAX);
    node.emit.require(!usesAxis(item) || isUnequal(stride, 0), "a stride must not be 0");
    if (isEllipsis(item)) {
      takeUnnamedAxes();
    } else if (!usesAxis(item)) {
      selection.result.push_back(1);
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
  return node.emit.hasFailed() ? std::nullopt : std::optional(selection);
}

Results lowerStridedSlice(Node &node) {
  Tensor x = node.input(0);
  std::optional<Selection> selection = findSelection(node, x.shape());
  if (!selection)
    return {};
  if (selection->hasKnownStrides())
    return x.slice(selection->starts, selection->lengths, selection->getKnownStrides())
        .reshape(selection->result);
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    x = x.gather(selection->getIndices(node.emit, axis), axis);
  return x.reshape(selection->result);
}

/// The last axes that are taken whole make up the rows of a scatter, so the work is that of the slice.
static Tensor assign(Tensor x, const Selection &selection, Tensor value) {
  Emitter &emit = x.getEmitter();
  Shape shape = x.shape();
  size_t outer = shape.size();
  while (outer > 0 && selection.lengths[outer - 1] == shape[outer - 1] && selection.strides[outer - 1] == 1)
    --outer;
  Tensor rows = emit.integer(0);
  for (size_t axis = 0; axis < outer; ++axis)
    rows = (rows * emit.integer(shape[axis])).insertAxis(rows.rank()) + selection.getIndices(emit, axis);
  return x.reshape({product(ArrayRef(shape).take_front(outer)), product(ArrayRef(shape).drop_front(outer))})
      .scatter(std::nullopt, rows, value)
      .reshape(shape);
}

Results lowerStridedSliceGrad(Node &node) {
  std::optional<Shape> shape = node.shape(0);
  std::optional<Selection> selection = shape ? findSelection(node, *shape) : std::nullopt;
  if (!selection || !node.hasRank(4, std::ssize(selection->result)))
    return {};
  Tensor dy = node.input(4)
                  .withShape(selection->result, "the sizes of the gradient and the slice")
                  .reshape(selection->lengths);
  if (!selection->hasKnownStrides())
    return assign(dy.scalar(0.0).broadcastTo(*shape), *selection, dy);
  Axes strides = selection->getKnownStrides();
  for (auto [axis, start, stride] : llvm::enumerate(selection->starts, strides)) {
    if (stride > 0)
      continue;
    dy = dy.reverse(static_cast<int64_t>(axis));
    start = start + (selection->lengths[axis] - 1) * stride;
    stride = -stride;
  }
  return dy.pad(dy.scalar(0.0), selection->starts, *shape, strides);
}

Results assignToSlice(Node &node, Tensor x) {
  std::optional<Selection> selection = findSelection(node, x.shape());
  if (!selection)
    return {};
  Tensor value = node.input(4);
  for (; value.rank() > std::ssize(selection->result);
       value = value.reshape(ArrayRef(value.shape()).drop_front()))
    node.emit.requireEqual(value.size(0), 1, "the size of an axis that the slice lacks and 1");
  return assign(x, *selection, value.broadcastTo(selection->result));
}

} // namespace sluice::lower
