// Ops that find the place of each element among others, or count the elements in each place.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/nn/Recurrence.h"
#include "compiler/lower/ops/nn/Xla.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "dialects/common/ElementTypes.h"

#include <bit>

using namespace mlir;

namespace sluice::lower {

/// Up to here, comparing with each boundary is faster than a search, whose loads are gathers.
static constexpr size_t kMostComparedBoundaries = 16;

/// Bisects the rows of `sorted`, each for the same row of `values`. With `isUpper`, a value goes after its
/// equals.
static Tensor searchSorted(Tensor sorted, Tensor values, bool isUpper) {
  Emitter &emit = sorted.getEmitter();
  Size length = sorted.size(1);
  Tensor offsets = (emit.iota(sorted.size(0)) * emit.integer(length)).insertAxis(1);
  auto halve = [&](Size, ArrayRef<Tensor> state) -> Tensors {
    Tensor first = state[0];
    Tensor count = state[1];
    Tensor half = map(Function::Shr, {count, 1});
    Tensor middle = flatten(sorted).gather(offsets + first + half, 0);
    Tensor goesRight = (count > 0) & (isUpper ? (values < middle) == 0 : middle < values);
    return {where(goesRight, first + half + 1, first), where(goesRight, count - half - 1, half)};
  };
  Tensors state = {zerosOf(offsets, values.shape()), emit.integer(length).broadcastTo(values.shape())};
  Tensor isLeft = map(Function::Shr, {emit.integer(length), emit.iota(63)}) > 0;
  return recur(readSize(isLeft.toIndex().reduceAll(Function::Add)), state, halve).front();
}

template <bool isUpper>
static Results lowerBound(Node &node) {
  if (!node.hasRank(0, 2) || !node.hasRank(1, 2))
    return {};
  Tensor values = node.input(1).withSize(0, node.input(0).size(0), "the numbers of rows");
  return searchSorted(node.input(0), values, isUpper).to(node.outputType());
}

static Results lowerBucketize(Node &node) {
  Emitter &emit = node.emit;
  auto boundaries = llvm::map_to_vector(cast<ArrayAttr>(node.get("boundaries")), [](Attribute item) {
    return static_cast<float>(cast<FloatAttr>(item).getValueAsDouble());
  });
  if (!llvm::is_sorted(boundaries))
    return node.fail("the boundaries must be in ascending order");
  Tensor x = node.input(0).isReal() ? node.input(0) : node.input(0).to(emit.builder.getF32Type());
  if (boundaries.size() <= kMostComparedBoundaries) {
    Tensor buckets =
        emit.scalar(node.outputType(), static_cast<double>(boundaries.size())).broadcastTo(x.shape());
    for (float boundary : boundaries)
      buckets = buckets - (x < boundary).to(buckets.element());
    return buckets;
  }
  auto type = RankedTensorType::get({1, std::ssize(boundaries)}, emit.builder.getF32Type());
  Tensor sorted = emit.constant(DenseElementsAttr::get(type, ArrayRef(boundaries))).to(x.element());
  return searchSorted(sorted, x.reshape({1, x.count()}), /*isUpper=*/true)
      .reshape(x.shape())
      .to(node.outputType());
}

/// Adds each value's weight to its bin, in its row if there are `rowIds`. The last two inputs are the number
/// of bins and the weights, which are ones if there are none.
static Results countInBins(Node &node, Tensor values, Tensor rowIds = {}, Size rowCount = 1) {
  Emitter &emit = node.emit;
  std::optional<Size> bins = node.size(node.inputs().size() - 2);
  if (!bins)
    return {};
  bins = emit.requireNonNegative(*bins, "the number of bins");
  Tensor weights = flatten(node.inputs().back());
  values = flatten(values).toIndex();
  emit.require(isEqual(weights.count(), 0) || isEqual(weights.count(), values.count()),
               "it needs no weights, or one for each of {} values, but has {}",
               {values.count(), weights.count()});
  if (!xla::compiles(node))
    emit.requireAll(values >= 0, "a value is negative");
  Tensor limit = emit.integer(*bins);
  Tensor cells =
      rowIds ? where((values >= 0) & (values < limit), flatten(rowIds) * limit + values, -1) : values;
  Tensor counts = zerosOf(weights, countCells(emit, {rowCount, *bins}));
  Tensor ones = weights.scalar(1.0).broadcastTo(values.shape());
  if (node.flag("binary_output"))
    counts = counts.scatter(std::nullopt, cells, ones);
  else
    counts = counts.scatter(
        Function::Add, cells,
        where(emit.integer(weights.count()) == 0, ones, weights.gather(emit.iota(values.count()), 0)));
  return rowIds ? counts.reshape({rowCount, *bins}) : counts;
}

static Results lowerBincount(Node &node) { return countInBins(node, node.input(0)); }

static Results lowerDenseBincount(Node &node) {
  Tensor values = node.input(0);
  if (values.rank() < 2)
    return countInBins(node, values);
  if (!node.hasRank(0, 2))
    return {};
  Size rows = values.size(0);
  return countInBins(node, values, node.emit.iota(rows).insertAxis(1).broadcastTo(values.shape()), rows);
}

static Results lowerSparseBincount(Node &node) {
  std::optional<Shape> shape = node.shape(2);
  if (!shape || !node.hasRank(0, 2) || !node.hasRank(1, 1))
    return {};
  if (shape->empty())
    return node.fail("the sparse tensor must have an axis");
  Tensor indices = node.input(0).withShape({node.input(1).count(), std::ssize(*shape)},
                                           "the sizes of the indices, and of the values and the shape");
  if (shape->size() == 1)
    return countInBins(node, node.input(1));
  return countInBins(node, node.input(1), checkIndices(getColumn(indices, 0), shape->front()),
                     shape->front());
}

static Results lowerRaggedBincount(Node &node) {
  if (!node.hasRank(0, 1))
    return {};
  Tensor values = node.input(1);
  Tensor lengths = getLengths(node.input(0), values.count());
  return countInBins(node, values, listMembers(lengths, values.count()).groupIds, lengths.count());
}

static Results lowerHistogram(Node &node) {
  Emitter &emit = node.emit;
  std::optional<Size> bins = node.size(2);
  if (!bins || !node.hasRank(1, 1))
    return {};
  Tensor values = flatten(node.input(0));
  Tensor range = node.input(1).withShape(Size(2), "the numbers of limits");
  Tensor low = readStep(range, 0);
  Tensor high = readStep(range, 1);
  emit.require(*bins > 0, "the number of bins must be positive, but is {}", *bins);
  emit.requireAll(low < high, "the range must end above its start");
  emit.requireAll(values == values, "a value is NaN"); // NOLINT(misc-redundant-expression)
  Type wide = emit.builder.getF64Type();
  Tensor count = emit.integer(*bins).to(wide);
  Tensor places = (max(values, low) - low).to(wide) / ((high - low).to(wide) / count);
  return countMembers(min(places, count - 1).toIndex(), emit.requireNonNegative(*bins, "the number of bins"))
      .to(node.outputType());
}

static Results lowerNthElement(Node &node) {
  Emitter &emit = node.emit;
  std::optional<Size> n = node.size(1);
  if (!n || !node.hasRankAtLeast(0, 1))
    return {};
  Tensor x = node.input(0);
  Size length = x.size(-1);
  emit.require(*n >= 0 && *n < length, "n must be in [0, {}), but is {}", {length, *n});
  Shape outer(ArrayRef(x.shape()).drop_back());
  Tensor rows = x.reshape({product(outer), length});
  Size k = node.flag("reverse") ? *n + 1 : length - *n;
  Tensor wide = x.isReal() || x.element().isInteger(64) ? rows : rows.toIndex();
  Tensor best = emit.call("top_k", wide, {{emit.builder.getI64Type(), {rows.size(0), k}}}).front();
  return flatten(x)
      .gather(getColumn(best, k - 1) + emit.iota(rows.size(0)) * emit.integer(length), 0)
      .reshape(outer);
}

/// Slices along an axis are equal if the numbers of their elements among the distinct ones are.
static Results lowerUniqueSlices(Node &node) {
  Tensor x = node.input(0);
  bool hasAxis = node.input(1).count() != 0;
  std::optional<int64_t> axis = hasAxis ? node.axis(1, x.rank()) : 0;
  if (!axis || (!hasAxis && !node.hasRank(0, 1)))
    return {};
  Tensor slices = x.moveAxis(*axis, 0);
  SortedRows sorted =
      sortRows(findDistinct(flatten(slices)).numbers.reshape({slices.size(0), product(getRowShape(slices))}));
  Distinct distinct = findDistinct(sorted.getGroupIds());
  Results results = {x.gather(distinct.firsts, *axis), distinct.numbers.to(node.outputType(1))};
  if (node.outputs.size() > 2)
    results.push_back(countMembers(distinct.numbers, distinct.firsts.count()).to(node.outputType(2)));
  return results;
}

static Results lowerUnravelIndex(Node &node) {
  Tensor indices = node.input(0).toIndex();
  if (indices.rank() > 1 || node.input(1).rank() != 1)
    return node.fail("the indices must be a scalar or a vector, and the sizes a vector");
  Tensor sizes = node.input(1).toIndex();
  node.emit.require(indices.count() > 0, "there must be an index");
  node.emit.requireAll(sizes > 0, "the sizes must be positive");
  checkIndices(indices, readSize(sizes.reduceAll(Function::Mul)));
  Tensor strides = sizes.reverse(0).scan(Function::Mul, 0).reverse(0) / sizes;
  int64_t rank = indices.rank() + 1;
  return map(Function::Rem, {indices / strides.alongAxis(0, rank), sizes.alongAxis(0, rank)})
      .to(node.outputType());
}

static Results lowerIsotonicRegression(Node &node) {
  if (!node.hasRank(0, 2) || !isa<FloatType>(node.outputType()) || isString(node.input(0).element()))
    return node.fail("it takes a matrix of numbers, and gives floats");
  Tensor x = node.input(0).to(node.emit.builder.getF64Type());
  Tensors results = node.emit.call("isotonic_regression", x,
                                   {{x.element(), x.shape()}, {node.emit.builder.getI64Type(), x.shape()}});
  return {results[0].to(node.outputType()), results[1].to(node.outputType(1))};
}

ArrayRef<OpRecord> getSearchOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"Bincount", lowerBincount, Widened},
      {"Bucketize", lowerBucketize, Widened},
      {"DenseBincount", lowerDenseBincount, Widened},
      {"HistogramFixedWidth", lowerHistogram, Widened},
      {"IsotonicRegression", lowerIsotonicRegression, takesRanks(2),
       "Computed by the runtime library, in float64"},
      {"LowerBound", lowerBound<false>, Widened},
      {"NthElement", lowerNthElement, Widened, "Computed by the runtime library"},
      {"RaggedBincount", lowerRaggedBincount, Widened},
      {"SparseBincount", lowerSparseBincount, Widened},
      {"UniqueV2", lowerUniqueSlices, {}, "The axis must be constant"},
      {"UniqueWithCountsV2", lowerUniqueSlices, {}, "The axis must be constant"},
      {"UnravelIndex", lowerUnravelIndex},
      {"UpperBound", lowerBound<true>, Widened},
  };
  return kOps;
}

} // namespace sluice::lower
