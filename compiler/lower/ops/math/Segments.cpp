// Reductions over sorted segments of rows, and their gradients.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "compiler/prim/builder/Complex.h"
#include "dialects/prim/Functions.h"

using namespace mlir;

namespace sluice::lower {

namespace {
struct Segments {
  /// How many rows each has, shaped to broadcast over a tensor of `rank`.
  Tensor getLengths(int64_t rank) const { return countMembers(ids, count).alongAxis(0, rank); }

  Tensor ids;
  Size count;
};

/// What the sum of a segment is divided by.
enum class Divisor : uint8_t { One, Length, RootOfLength };
} // namespace

/// The ids are the input `index`. The next one, if there is one, is the number of segments.
static std::optional<Segments> getSegments(Node &node, size_t index, Size rows) {
  if (!node.hasRank(index, 1))
    return std::nullopt;
  Tensor ids = node.input(index).toIndex().withShape(rows, "the numbers of segment ids and rows");
  std::optional<Size> count = index + 1 < node.inputs().size() ? node.size(index + 1) : findLargest(ids + 1);
  if (!count)
    return std::nullopt;
  count = node.emit.requireNonNegative(*count, "the number of segments");
  requireSorted(checkIndices(ids, *count), "the segment ids");
  return Segments{ids, *count};
}

static Tensor combine(Function function, Tensor rows, const Segments &segments) {
  Emitter &emit = rows.getEmitter();
  if (isComplex(rows) && function == Function::Mul)
    return combineComplex(function, rows,
                          [&](Function own, Tensor part) { return combine(own, part, segments); });
  Shape shape = join(segments.count, getRowShape(rows));
  countCells(emit, shape);
  // The scatter reports a type that the function is not defined on.
  Tensor identity = prim::accepts(function, rows.element())
                        ? emit.scalar(prim::getIdentity(function, rows.element()))
                        : rows.scalar(0.0);
  return identity.broadcastTo(shape).scatter(function, segments.ids, rows);
}

/// A scatter adds in order, and a segment may be too long for that in float32.
static Tensor reduceSegments(Function function, Tensor rows, const Segments &segments) {
  if (function != Function::Add || !rows.element().isF32())
    return combine(function, rows, segments);
  return combine(function, rows.to(rows.getEmitter().builder.getF64Type()), segments).to(rows.element());
}

static Tensor divideSums(Tensor x, Divisor divisor, const Segments &segments) {
  if (divisor == Divisor::One)
    return x;
  Tensor lengths = max(segments.getLengths(x.rank()), 1).to(x.element());
  return x / (divisor == Divisor::Length ? lengths : sqrt(lengths));
}

/// The extreme of an empty segment is 0, and in the second version the last finite value.
template <Function function, Divisor divisor = Divisor::One>
static Results lowerSegment(Node &node) {
  Tensor rows = node.input(0);
  std::optional<Segments> segments =
      node.hasRankAtLeast(0, 1) ? getSegments(node, 1, rows.size(0)) : std::nullopt;
  if (!segments)
    return {};
  Tensor combined = reduceSegments(function, rows, *segments);
  if (function != Function::Max && function != Function::Min)
    return divideSums(combined, divisor, *segments);
  Tensor isEmpty = segments->getLengths(rows.rank()) == 0;
  if (node.inputs().size() == 2)
    return where(isEmpty, 0, combined);
  if (!rows.isReal())
    return combined;
  APFloat last =
      APFloat::getLargest(cast<FloatType>(rows.element()).getFloatSemantics(), function == Function::Max);
  return where(isEmpty, last.convertToDouble(), combined);
}

/// Rows that are picked by the indices in input 1.
template <Divisor divisor>
static Results lowerSparseSegment(Node &node) {
  if (!node.hasRankAtLeast(0, 1) || !node.hasRank(1, 1))
    return {};
  Tensor indices = checkIndices(node.input(1), node.input(0).size(0));
  std::optional<Segments> segments = getSegments(node, 2, indices.count());
  if (!segments)
    return {};
  return divideSums(reduceSegments(Function::Add, node.input(0).gather(indices, 0), *segments), divisor,
                    *segments);
}

/// The second version gives only the rows that an index names, and their numbers.
template <Divisor divisor>
static Results lowerSparseSegmentGrad(Node &node) {
  std::optional<Size> rowCount = node.size(3);
  if (!rowCount || !node.hasRankAtLeast(0, 1) || !node.hasRank(1, 1) || !node.hasRank(2, 1))
    return {};
  Tensor gradient = node.input(0);
  rowCount = node.emit.requireNonNegative(*rowCount, "the number of rows");
  Tensor indices = checkIndices(node.input(1), *rowCount);
  Tensor ids = node.input(2).withShape(indices.shape(), "the numbers of segment ids and indices");
  Segments segments{checkIndices(ids, gradient.size(0)), gradient.size(0)};
  Tensor rows = divideSums(gradient, divisor, segments).gather(ids, 0);
  if (node.outputs.size() == 1)
    return combine(Function::Add, rows, {indices, *rowCount});
  SortedRows sorted = sortRows(indices);
  Tensor distinct = indices.gather(sorted.getFirsts(), 0);
  return {combine(Function::Add, rows, {sorted.getGroupIds(), distinct.count()}), distinct};
}

ArrayRef<OpRecord> getSegmentOps() {
  using enum Trait;
  using enum Divisor;
  static constexpr OpRecord kOps[] = {
      {"SegmentMax", lowerSegment<Function::Max>, Widened},
      {"SegmentMaxV2", lowerSegment<Function::Max>},
      {"SegmentMean", lowerSegment<Function::Add, Length>, Widened},
      {"SegmentMin", lowerSegment<Function::Min>, Widened},
      {"SegmentMinV2", lowerSegment<Function::Min>},
      {"SegmentProd", lowerSegment<Function::Mul>, Widened},
      {"SegmentProdV2", lowerSegment<Function::Mul>, Widened},
      {"SegmentSum", lowerSegment<Function::Add>, Widened},
      {"SegmentSumV2", lowerSegment<Function::Add>, Widened},
      {"SparseSegmentMean", lowerSparseSegment<Length>, Widened},
      {"SparseSegmentMeanGrad", lowerSparseSegmentGrad<Length>, Widened},
      {"SparseSegmentMeanGradV2", lowerSparseSegmentGrad<Length>, Widened},
      {"SparseSegmentMeanWithNumSegments", lowerSparseSegment<Length>, Widened},
      {"SparseSegmentSqrtN", lowerSparseSegment<RootOfLength>, Widened},
      {"SparseSegmentSqrtNGrad", lowerSparseSegmentGrad<RootOfLength>, Widened},
      {"SparseSegmentSqrtNGradV2", lowerSparseSegmentGrad<RootOfLength>, Widened},
      {"SparseSegmentSqrtNWithNumSegments", lowerSparseSegment<RootOfLength>, Widened},
      {"SparseSegmentSum", lowerSparseSegment<One>, Widened},
      {"SparseSegmentSumGrad", lowerSparseSegmentGrad<One>, Widened},
      {"SparseSegmentSumGradV2", lowerSparseSegmentGrad<One>, Widened},
      {"SparseSegmentSumWithNumSegments", lowerSparseSegment<One>, Widened},
  };
  return kOps;
}

} // namespace sluice::lower
