// Ops that rearrange elements by rules that do not depend on the data.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/RunTimeAxes.h"
#include "compiler/lower/ops/array/StridedSlice.h"
#include "compiler/prim/builder/Complex.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace sluice::lower {

static Results lowerTranspose(Node &node) {
  Tensor x = node.getOp() == "ConjugateTranspose" ? conjugate(node.input(0)) : node.input(0);
  if (!isConstant(node.input(1))) {
    std::optional<Shape> order = node.sizes(1, x.rank());
    return order ? transposeAtRunTime(node, x, *order) : Results();
  }
  std::optional<Axes> permutation = node.constants(1, x.rank());
  if (!permutation)
    return {};
  for (int64_t &axis : *permutation)
    axis = node.checkAxis(axis, x.rank()).value_or(0);
  if (!isPermutationVector(*permutation))
    return node.fail("the permutation must name each axis once");
  return x.transpose(*permutation);
}

static Results lowerSlice(Node &node) {
  Tensor x = node.input(0);
  std::optional<Shape> starts = node.sizes(1, x.rank());
  std::optional<Shape> lengths = node.sizes(2, x.rank());
  if (!starts || !lengths)
    return {};
  for (auto [start, length, size] : llvm::zip_equal(*starts, *lengths, x.shape())) {
    length = select(isEqual(length, -1), size - start, length);
    node.emit.require(start >= 0 && start <= size && length >= 0 && length <= size - start,
                      "{} elements from {} on do not fit in an axis of size {}", {length, start, size});
  }
  return x.slice(*starts, *lengths, Axes(x.rank(), 1));
}

static Results splitInto(Tensor x, int64_t axis, ArrayRef<Size> lengths) {
  Results parts;
  Size start = 0;
  for (Size length : lengths) {
    parts.push_back(x.slice(axis, start, length));
    start = start + length;
  }
  x.getEmitter().require(isEqual(start, x.size(axis)),
                         "parts of {} elements in all cannot split an axis of size {}",
                         {start, x.size(axis)});
  return parts;
}

static Results lowerSplit(Node &node) {
  Tensor x = node.input(1);
  std::optional<int64_t> axis = node.axis(0, x.rank());
  int64_t count = node.integer("num_split");
  return axis ? splitInto(x, *axis, Shape(count, floorDiv(x.size(*axis), count))) : Results();
}

static Results lowerSplitV(Node &node) {
  Tensor x = node.input(0);
  std::optional<Shape> lengths = node.sizes(1, node.integer("num_split"));
  std::optional<int64_t> axis = node.axis(2, x.rank());
  if (!lengths || !axis)
    return {};
  Size rest = x.size(*axis);
  for (Size length : *lengths)
    rest = rest - select(isEqual(length, -1), 0, length);
  for (Size &length : *lengths) {
    length = node.emit.requireNonNegative(select(isEqual(length, -1), rest, length), "the length of a part");
    node.emit.require(length <= x.size(*axis), "a part of {} elements is longer than the axis", length);
  }
  return splitInto(x, *axis, *lengths);
}

static Results lowerUnpack(Node &node) {
  Tensor x = node.input(0);
  std::optional<int64_t> axis = node.checkAxis(node.integer("axis"), x.rank());
  if (!axis)
    return {};
  Shape shape = x.shape();
  shape.erase(shape.begin() + *axis);
  Results parts = splitInto(x, *axis, Shape(node.integer("num"), 1));
  for (Tensor &part : parts)
    part = part.reshape(shape);
  return parts;
}

static bool haveOneRank(Node &node, ArrayRef<Tensor> parts) {
  auto differs = [&](Tensor part) { return part.rank() != parts.front().rank(); };
  return (!parts.empty() && llvm::none_of(parts, differs)) ||
         succeeded(node.fail("its inputs must have one rank"));
}

/// The first version takes the axis first, the second takes it last.
static Results lowerConcat(Node &node) {
  bool axisIsFirst = node.getOp() == "Concat";
  ArrayRef<Tensor> parts = axisIsFirst ? node.inputs().drop_front() : node.inputs().drop_back();
  if (!haveOneRank(node, parts))
    return {};
  std::optional<int64_t> axis = node.axis(axisIsFirst ? 0 : parts.size(), parts.front().rank());
  return axis ? concat(parts, *axis) : Results();
}

static Results lowerPack(Node &node) {
  if (!haveOneRank(node, node.inputs()))
    return {};
  std::optional<int64_t> axis = node.checkAxis(node.integer("axis"), node.input(0).rank() + 1);
  if (!axis)
    return {};
  return concat(llvm::map_to_vector(node.inputs(), [&](Tensor part) { return part.insertAxis(*axis); }),
                *axis);
}

static Results lowerTile(Node &node) {
  Tensor x = node.input(0);
  std::optional<Shape> multiples = node.sizes(1, x.rank());
  if (!multiples)
    return {};
  Shape single;
  Shape repeated;
  Shape result;
  for (auto [size, multiple] : llvm::zip_equal(x.shape(), *multiples)) {
    multiple = node.emit.requireNonNegative(multiple, "a multiple");
    single.append({1, size});
    repeated.append({multiple, size});
    result.push_back(multiple * size);
  }
  return x.reshape(single).broadcastTo(repeated).reshape(result);
}

namespace {
/// A matrix with a row of (before, after) for each axis.
struct Margins {
  Shape lows;
  Shape highs;
};
} // namespace

static std::optional<Margins> getMargins(Node &node, size_t index, int64_t axes) {
  std::optional<Shape> amounts = node.sizes(index, 2 * axes);
  if (!amounts)
    return std::nullopt;
  Margins margins;
  for (auto [position, amount] : llvm::enumerate(*amounts))
    (position % 2 == 0 ? margins.lows : margins.highs)
        .push_back(node.emit.requireNonNegative(amount, "a margin"));
  return margins;
}

/// The margins are those of the axes from `firstAxis` on.
static Tensor addMargins(Tensor x, Tensor padding, const Margins &margins, size_t firstAxis) {
  Shape lows(x.rank(), 0);
  Shape shape = x.shape();
  for (auto [index, low, high] : llvm::enumerate(margins.lows, margins.highs)) {
    lows[firstAxis + index] = low;
    shape[firstAxis + index] = low + shape[firstAxis + index] + high;
  }
  return x.pad(padding, lows, shape);
}

static Results lowerPad(Node &node) {
  Tensor x = node.input(0);
  bool hasValue = node.inputs().size() > 2;
  std::optional<Margins> margins = getMargins(node, 1, x.rank());
  if (!margins || (hasValue && !node.hasRank(2, 0)))
    return {};
  return addMargins(x, hasValue ? node.input(2) : x.scalar(0.0), *margins, 0);
}

static Results lowerMirrorPad(Node &node) {
  Tensor x = node.input(0);
  std::optional<Margins> margins = getMargins(node, 1, x.rank());
  if (!margins)
    return {};
  int64_t skipped = node.text("mode") == "REFLECT" ? 1 : 0;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Size low = margins->lows[axis];
    Size high = margins->highs[axis];
    Size size = x.size(axis);
    node.emit.require(maximum(low, high) <= maximum(size - skipped, 0),
                      "a margin of {} is too wide to mirror {} elements", {maximum(low, high), size});
    x = concat({x.slice(axis, low - 1 + skipped, low, -1), x, x.slice(axis, size - 1 - skipped, high, -1)},
               axis);
  }
  return x;
}

static Results lowerReverse(Node &node) {
  Tensor x = node.input(0);
  if (!isConstant(node.input(1)))
    return reverseWhere(x, findListedAxes(node, 1, x.rank()));
  std::optional<Axes> axes = node.constants(1);
  llvm::SmallDenseSet<int64_t> seen;
  for (int64_t listed : axes.value_or(Axes())) {
    std::optional<int64_t> axis = node.checkAxis(listed, x.rank());
    if (!axis || !seen.insert(*axis).second)
      return node.fail("an axis is listed twice");
    x = x.reverse(*axis);
  }
  return x;
}

static Tensor depthToSpace(Tensor x, int64_t block) {
  Size depth = floorDiv(x.size(3), block * block);
  x.getEmitter().requireEqual(x.size(3), depth * block * block,
                              "the depth and a multiple of the squared block size");
  return x.reshape({x.size(0), x.size(1), x.size(2), block, block, depth})
      .transpose({0, 1, 3, 2, 4, 5})
      .reshape({x.size(0), x.size(1) * block, x.size(2) * block, depth});
}

static Size divideIntoBlocks(Tensor x, int64_t axis, int64_t block) {
  Size blocks = floorDiv(x.size(axis), block);
  x.getEmitter().require(isEqual(x.size(axis), blocks * block),
                         "the size {} is not a multiple of the block size {}", {x.size(axis), block});
  return blocks;
}

static Tensor spaceToDepth(Tensor x, int64_t block) {
  Size height = divideIntoBlocks(x, 1, block);
  Size width = divideIntoBlocks(x, 2, block);
  return x.reshape({x.size(0), height, block, width, block, x.size(3)})
      .transpose({0, 1, 3, 2, 4, 5})
      .reshape({x.size(0), height, width, x.size(3) * block * block});
}

static bool isBlockSize(int64_t block) { return block >= 1 && block <= INT16_MAX; }

template <Tensor (*rearrange)(Tensor, int64_t)>
static Results lowerDepthBlocks(Node &node) {
  int64_t block = node.integer("block_size");
  StringRef format = node.text("data_format");
  if (!isBlockSize(block) || (format != "NHWC" && format != "NCHW"))
    return node.fail("it needs a positive block size and the format NHWC or NCHW");
  if (!node.hasRank(0, 4))
    return {};
  int64_t channelAxis = format == "NCHW" ? 1 : 3;
  return rearrange(node.input(0).moveAxis(channelAxis, 3), block).moveAxis(3, channelAxis);
}

/// The older ops have one block size for two axes, as an attribute.
static std::optional<Axes> getBlockShape(Node &node) {
  std::optional<Axes> blocks =
      node.has("block_size") ? Axes(2, node.integer("block_size")) : node.constants(1);
  if (!blocks || !node.hasRankAtLeast(0, 1 + std::ssize(*blocks)))
    return std::nullopt;
  if (llvm::all_of(*blocks, isBlockSize))
    return blocks;
  (void)node.fail("the block sizes must be positive");
  return std::nullopt;
}

/// From [batch, (outer, block)..., rest...] to [block..., batch, outer..., rest...].
static Axes getBlocksFirst(int64_t spatial, int64_t rank) {
  Axes permutation;
  for (int64_t axis = 0; axis < spatial; ++axis)
    permutation.push_back(2 + 2 * axis);
  permutation.push_back(0);
  for (int64_t axis = 0; axis < spatial; ++axis)
    permutation.push_back(1 + 2 * axis);
  permutation.append(getAxisRange(1 + 2 * spatial, rank + spatial));
  return permutation;
}

static Results lowerSpaceToBatch(Node &node) {
  std::optional<Axes> blocks = getBlockShape(node);
  std::optional<Margins> margins =
      blocks ? getMargins(node, node.inputs().size() - 1, std::ssize(*blocks)) : std::nullopt;
  if (!blocks || !margins)
    return {};
  Tensor x = addMargins(node.input(0), node.input(0).scalar(0.0), *margins, 1);
  Shape split = {x.size(0)};
  Shape result = x.shape();
  for (int64_t axis = 1; axis < x.rank(); ++axis) {
    if (axis > std::ssize(*blocks)) {
      split.push_back(x.size(axis));
      continue;
    }
    int64_t block = (*blocks)[axis - 1];
    result[0] = result[0] * block;
    result[axis] = divideIntoBlocks(x, axis, block);
    split.append({result[axis], block});
  }
  return x.reshape(split).transpose(getBlocksFirst(std::ssize(*blocks), x.rank())).reshape(result);
}

static Results lowerBatchToSpace(Node &node) {
  std::optional<Axes> blocks = getBlockShape(node);
  std::optional<Margins> crops =
      blocks ? getMargins(node, node.inputs().size() - 1, std::ssize(*blocks)) : std::nullopt;
  if (!blocks || !crops)
    return {};
  Tensor x = node.input(0);
  Shape split(blocks->begin(), blocks->end());
  Shape whole = x.shape();
  whole[0] = divideIntoBlocks(x, 0, product(split).getStatic());
  split.append(whole);
  Shape starts(x.rank(), 0);
  Shape cropped = whole;
  for (auto [index, block, low, high] : llvm::enumerate(*blocks, crops->lows, crops->highs)) {
    whole[index + 1] = whole[index + 1] * block;
    starts[index + 1] = low;
    cropped[index + 1] = node.emit.requireNonNegative(whole[index + 1] - low - high, "a size after cropping");
  }
  Axes permutation = invertPermutationVector(getBlocksFirst(std::ssize(*blocks), x.rank()));
  return x.reshape(split).transpose(permutation).reshape(whole).slice(starts, cropped, Axes(x.rank(), 1));
}

/// A negative number of diagonals keeps that whole triangle.
static Results lowerMatrixBandPart(Node &node) {
  if (!node.hasRankAtLeast(0, 2) || !node.hasRank(1, 0) || !node.hasRank(2, 0))
    return {};
  Tensor x = node.input(0);
  for (auto [input, axis] : {std::pair(1, -2), std::pair(2, -1)}) {
    Size diagonals = node.size(input).value_or(0);
    node.emit.require(diagonals <= x.size(axis), "{} diagonals do not fit in an axis of size {}",
                      {diagonals, x.size(axis)});
  }
  Tensor below = node.emit.iota(x.size(-2)).insertAxis(1) - node.emit.iota(x.size(-1));
  Tensor lower = node.input(1).to(below.element());
  Tensor upper = node.input(2).to(below.element());
  return where(((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper)), x, 0);
}

static Results lowerSliceUpdate(Node &node) { return assignToSlice(node, node.input(0)); }

static Results lowerDiag(Node &node) {
  Tensor x = node.input(0);
  if (!node.hasRankAtLeast(0, 1))
    return {};
  Shape shape = x.shape();
  shape.append(x.shape());
  Tensor positions = node.emit.iota(x.count());
  return where(positions.insertAxis(1) == positions, x.reshape(x.count()), 0).reshape(shape);
}

static Results lowerDiagPart(Node &node) {
  Tensor x = node.input(0);
  if (x.rank() == 0 || x.rank() % 2 != 0)
    return node.fail("the input must have an even, positive rank");
  Shape half(ArrayRef(x.shape()).take_front(x.rank() / 2));
  Shape whole = half;
  whole.append(half);
  Tensor positions = node.emit.iota(product(half));
  x = x.withShape(whole, "the sizes of the two halves of the shape");
  return x.reshape(x.count()).gather(positions * positions.scalar(product(half) + 1), 0).reshape(half);
}

ArrayRef<OpRecord> getMovementOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"BatchToSpace", lowerBatchToSpace},
      {"BatchToSpaceND", lowerBatchToSpace, {}, "The block's shape must be known at compile time"},
      {"Concat", lowerConcat, KeepsRank | axisIn(0) | dataIn(1) | PassesText},
      {"ConcatV2", lowerConcat, KeepsRank | axisIn(-1) | PassesText},
      {"ConjugateTranspose", lowerTranspose},
      {"DepthToSpace", lowerDepthBlocks<depthToSpace>, ofRank(4)},
      {"Diag", lowerDiag},
      {"DiagPart", lowerDiagPart},
      {"MatrixBandPart", lowerMatrixBandPart},
      {"MirrorPad", lowerMirrorPad, KeepsRank},
      {"Pack", lowerPack, AddsAxis | PassesText},
      {"Pad", lowerPad, KeepsRank},
      {"PadV2", lowerPad, KeepsRank},
      {"ReverseV2", lowerReverse, KeepsRank},
      {"Slice", lowerSlice, KeepsRank | shapeIn(1) | PassesText},
      {"SpaceToBatch", lowerSpaceToBatch},
      {"SpaceToBatchND", lowerSpaceToBatch, {}, "The block's shape must be known at compile time"},
      {"SpaceToDepth", lowerDepthBlocks<spaceToDepth>, ofRank(4)},
      {"Split", lowerSplit, Splits | axisIn(0) | dataIn(1) | PassesText},
      {"SplitV", lowerSplitV, Splits | axisIn(2) | PassesText},
      {"StridedSlice", lowerStridedSlice, PassesText},
      {"StridedSliceGrad", lowerStridedSliceGrad, PassesText},
      {"TensorStridedSliceUpdate", lowerSliceUpdate},
      {"Tile", lowerTile, KeepsRank | shapeIn(1) | PassesText},
      {"Transpose", lowerTranspose, KeepsRank | shapeIn(1)},
      {"Unpack", lowerUnpack, PassesText},
  };
  return kOps;
}

} // namespace sluice::lower
