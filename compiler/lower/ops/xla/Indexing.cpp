// XLA's ops that read or write windows at places which the data decides.
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Unjoin.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "compiler/lower/ops/xla/Computation.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace sluice::lower {

/// A window that would leave the tensor is moved back into it.
static std::optional<Shape> readClampedStarts(Node &node, size_t input, ArrayRef<Size> window) {
  Tensor x = node.input(0);
  std::optional<Shape> starts = node.sizes(input, x.rank());
  if (!starts)
    return std::nullopt;
  for (auto [start, length, size] : llvm::zip_equal(*starts, window, x.shape())) {
    node.emit.require(length >= 0 && length <= size, "{} elements do not fit in an axis of size {}",
                      {length, size});
    start = length == size || start == 0 ? 0 : clamp(start, 0, size - length);
  }
  return starts;
}

static Results lowerDynamicSlice(Node &node) {
  Tensor x = node.input(0);
  std::optional<Shape> lengths = node.sizes(2, x.rank());
  if (!lengths)
    return {};
  for (auto [length, size] : llvm::zip_equal(*lengths, x.shape()))
    length = select(isEqual(length, -1), size, length);
  std::optional<Shape> starts = readClampedStarts(node, 1, *lengths);
  return starts && !node.emit.hasFailed() ? x.slice(*starts, *lengths, Axes(x.rank(), 1)) : Results();
}

/// A scatter of rows, which needs no copy of a tensor that nothing reads later.
static Results lowerDynamicUpdateSlice(Node &node) {
  Emitter &emit = node.emit;
  Tensor x = unjoin(node.input(0));
  Tensor update = unjoin(node.input(1));
  std::optional<Shape> starts =
      node.hasRank(1, x.rank()) ? readClampedStarts(node, 2, update.shape()) : std::nullopt;
  if (!starts || emit.hasFailed())
    return {};
  Shape shape = x.shape();
  int64_t indexed = x.rank();
  while (indexed > 0 && update.size(indexed - 1) == shape[indexed - 1])
    --indexed;
  if (indexed == 0)
    return update;
  Tensor rows = emit.integer(0);
  for (int64_t axis = 0; axis < indexed; ++axis)
    rows = (rows * emit.integer(shape[axis]) + emit.integer((*starts)[axis])).insertAxis(axis) +
           emit.iota(update.size(axis));
  return x
      .reshape({product(ArrayRef(shape).take_front(indexed)), product(ArrayRef(shape).drop_front(indexed))})
      .scatter(std::nullopt, rows, update)
      .reshape(shape);
}

namespace {
/// The attributes of a gather or a scatter that say what its axes are.
struct AxisNames {
  StringLiteral window;
  StringLiteral collapsed;
  StringLiteral indexed;
  StringLiteral batching;
  StringLiteral indexBatching;
};

/// The windows of a gather or a scatter. The *slices* are the gather's result, or the scatter's updates.
struct IndexedWindows {
  static std::optional<IndexedWindows> read(Node &node, const AxisNames &names);

  bool isIndexed(int64_t axis) const {
    return llvm::is_contained(indexed, axis) || llvm::is_contained(batching, axis);
  }
  /// The operand's axes that a window keeps.
  Axes getKeptAxes() const { return getOtherAxes(std::ssize(operand), collapsed, batching); }
  /// For each window: where it starts along an axis of the operand.
  Tensor getStarts(int64_t axis) const;
  /// Takes the operand's axes from `first` up to `end` as one, and gives the positions along that, as
  /// [batch..., window...]. A window that would leave the operand is moved into it if `clamps`, and else gets
  /// -1.
  Tensor locate(ArrayRef<Size> window, int64_t first, int64_t end, bool clamps) const;

  Shape operand;
  /// [batch..., index].
  Tensor indices;
  Shape batch;
  /// Of the slices.
  Axes windowAxes;
  /// Of the operand.
  Axes collapsed;
  Axes indexed;
  Axes batching;
  /// Of `batch`.
  Axes indexBatching;
};
} // namespace

std::optional<IndexedWindows> IndexedWindows::read(Node &node, const AxisNames &names) {
  Tensor indices = node.input(1);
  int64_t indexAxis = node.integer("index_vector_dim");
  if (indexAxis < 0 || indexAxis > indices.rank() || !isa<IntegerType>(indices.element())) {
    (void)node.fail("it needs integer indices, of which index_vector_dim is an axis");
    return std::nullopt;
  }
  indices = indexAxis == indices.rank() ? indices.insertAxis(indexAxis)
                                        : indices.moveAxis(indexAxis, indices.rank() - 1);
  IndexedWindows windows{.operand = node.input(0).shape(),
                         .batch = Shape(ArrayRef(indices.shape()).drop_back()),
                         .windowAxes = node.integers(names.window),
                         .collapsed = node.integers(names.collapsed),
                         .indexed = node.integers(names.indexed),
                         .batching = node.integers(names.batching),
                         .indexBatching = node.integers(names.indexBatching)};
  windows.indices =
      indices.withSize(-1, std::ssize(windows.indexed), "the length of an index and its axes").toIndex();
  for (int64_t &axis : windows.indexBatching)
    axis -= axis > indexAxis ? 1 : 0;
  auto withBatching = [&](Axes axes) {
    axes.append(windows.batching);
    return axes;
  };
  if (areDistinctAxes(node, withBatching(windows.collapsed), node.input(0).rank()) &&
      areDistinctAxes(node, withBatching(windows.indexed), node.input(0).rank()) &&
      areDistinctAxes(node, windows.indexBatching, std::ssize(windows.batch)) &&
      areDistinctAxes(node, windows.windowAxes, std::ssize(windows.batch) + std::ssize(windows.windowAxes)) &&
      (windows.batching.size() != windows.indexBatching.size() ||
       windows.getKeptAxes().size() != windows.windowAxes.size()))
    (void)node.fail("its lists of axes do not fit its operand");
  return node.emit.hasFailed() ? std::nullopt : std::optional(windows);
}

Tensor IndexedWindows::getStarts(int64_t axis) const {
  Emitter &emit = indices.getEmitter();
  if (const int64_t *place = llvm::find(indexed, axis); place != indexed.end())
    return indices.slice(indices.rank() - 1, place - indexed.begin(), 1).reshape(batch);
  if (const int64_t *place = llvm::find(batching, axis); place != batching.end()) {
    int64_t own = indexBatching[place - batching.begin()];
    return emit.iota(batch[own]).alongAxis(own, std::ssize(batch));
  }
  return emit.integer(0);
}

Tensor IndexedWindows::locate(ArrayRef<Size> window, int64_t first, int64_t end, bool clamps) const {
  Emitter &emit = indices.getEmitter();
  Tensor corners = emit.integer(0).broadcastTo(batch);
  Tensor isInside = emit.scalar(emit.builder.getI1Type(), 1).broadcastTo(batch);
  Tensor offsets = emit.integer(0);
  for (int64_t axis = first; axis < end; ++axis) {
    Tensor starts = getStarts(axis);
    Tensor last = emit.integer(operand[axis] - window[axis]);
    isInside = isInside & (starts >= 0) & (starts <= last);
    corners = corners * emit.integer(operand[axis]) + (clamps ? min(max(starts, 0), last) : starts);
    offsets = (offsets * emit.integer(operand[axis])).insertAxis(offsets.rank()) + emit.iota(window[axis]);
  }
  Shape spread = join(batch, Shape(offsets.rank(), 1));
  Tensor positions = corners.reshape(spread) + offsets;
  return clamps ? positions : where(isInside.reshape(spread), positions, -1);
}

static Results lowerXlaGather(Node &node) {
  Tensor x = node.input(0);
  std::optional<IndexedWindows> windows =
      IndexedWindows::read(node, {"offset_dims", "collapsed_slice_dims", "start_index_map",
                                  "operand_batching_dims", "start_indices_batching_dims"});
  std::optional<Shape> window = node.sizes(2, x.rank());
  if (!windows || !window)
    return {};
  Axes kept = windows->getKeptAxes();
  Axes moving;
  for (auto [axis, length, size] : llvm::enumerate(*window, windows->operand)) {
    length = llvm::is_contained(kept, axis) ? length : 1;
    node.emit.require((length >= 0 && length <= size) || isEqual(product(windows->batch), 0),
                      "{} elements do not fit in an axis of size {}", {length, size});
    if (length != size)
      moving.push_back(static_cast<int64_t>(axis));
  }
  if (node.emit.hasFailed())
    return {};
  int64_t first = moving.empty() ? 0 : moving.front();
  int64_t end = moving.empty() ? 0 : moving.back() + 1;
  ArrayRef<Size> shape = windows->operand;
  Shape joined =
      join(join(shape.take_front(first), product(shape.slice(first, end - first))), shape.drop_front(end));
  Tensor slices = x.reshape(joined).gather(windows->locate(*window, first, end, /*clamps=*/true), first);

  // Its axes are those of the window before `first`, of the batch, and of the rest of the window.
  int64_t batchRank = std::ssize(windows->batch);
  auto place = [&](int64_t axis) { return axis < first ? axis : axis + batchRank; };
  Axes order(batchRank + kept.size());
  for (auto [number, axis] : llvm::enumerate(getOtherAxes(std::ssize(order), windows->windowAxes)))
    order[axis] = first + static_cast<int64_t>(number);
  for (auto [axis, own] : llvm::zip_equal(windows->windowAxes, kept))
    order[axis] = place(own);
  Shape result = llvm::map_to_vector<4>(order, [&](int64_t axis) { return slices.size(axis); });
  llvm::append_range(order, llvm::map_range(getOtherAxes(x.rank(), kept), place));
  return slices.transpose(order).reshape(result);
}

/// `updates` has a row for each of `rows`.
static Tensor updateRows(const Computation &update, Tensor x, Tensor rows, Tensor updates) {
  if (update.givesSecond(x.element()))
    return x.scatter(std::nullopt, rows, updates);
  if (std::optional<Function> combiner = update.findCombiner(x.element()))
    return widenHalf(x).scatter(combiner, rows, widenHalf(updates)).to(x.element());
  return recur(rows.count(), x,
               [&](Size step, ArrayRef<Tensor> before) -> Tensors {
                 Tensor row = readStep(rows, step);
                 return {
                     before[0].scatter(std::nullopt, row,
                                       update.combine(before[0].gather(row, 0), readStep(updates, step))[0])};
               })
      .front();
}

static Results lowerXlaScatter(Node &node) {
  Tensor x = node.input(0);
  Computation update(node, "update_computation");
  std::optional<IndexedWindows> windows = IndexedWindows::read(
      node, {"update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims",
             "input_batching_dims", "scatter_indices_batching_dims"});
  if (!windows || !node.hasRank(2, std::ssize(windows->batch) + std::ssize(windows->windowAxes)))
    return {};
  Tensor updates = node.input(2);
  Axes order = getOtherAxes(updates.rank(), windows->windowAxes);
  for (auto [axis, size] : llvm::zip_equal(order, windows->batch))
    updates = updates.withSize(axis, size, "the numbers of updates and indices");
  Shape window(x.rank(), 1);
  for (auto [axis, own] : llvm::zip_equal(windows->windowAxes, windows->getKeptAxes()))
    window[own] = updates.size(axis);
  order.append(windows->windowAxes);

  int64_t end = x.rank();
  while (end > 0 && !windows->isIndexed(end - 1) && window[end - 1] == x.size(end - 1))
    --end;
  ArrayRef<Size> shape = windows->operand;
  Size width = product(shape.drop_front(end));
  Tensor rows = flatten(windows->locate(window, 0, end, /*clamps=*/false));
  return updateRows(update, x.reshape({product(shape.take_front(end)), width}), rows,
                    updates.transpose(order).reshape({rows.count(), width}))
      .reshape(shape);
}

ArrayRef<OpRecord> getXlaIndexingOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"XlaDynamicSlice", lowerDynamicSlice, KeepsRank | shapeIn(1)},
      {"XlaDynamicUpdateSlice", lowerDynamicUpdateSlice, KeepsRank | shapeIn(2)},
      {"XlaGather", lowerXlaGather},
      {"XlaScatter", lowerXlaScatter, AppliesFunctions | KeepsRank},
  };
  return kOps;
}

} // namespace sluice::lower
