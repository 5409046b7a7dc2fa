// Bands of diagonals, packed as the rows of a tensor with the highest diagonal first.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"

using namespace mlir;

namespace sluice::lower {

namespace {
/// The diagonals from `lowest` to `highest` of a matrix. The main one is 0.
struct Band {
  Node &node;
  Size lowest = 0;
  Size highest = 0;
  bool isSingle = true;
  Size rows = 0;
  Size columns = 0;

  Size count() const { return highest - lowest + 1; }
  Size getLongest() const { return minimum(rows + minimum(highest, 0), columns - maximum(lowest, 0)); }
  /// One diagonal has no axis of its own.
  Shape getPackedShape() const { return isSingle ? Shape{getLongest()} : Shape{count(), getLongest()}; }

  Tensor getLengths(Tensor diagonals) const {
    return min(node.emit.integer(rows) + min(diagonals, 0), node.emit.integer(columns) - max(diagonals, 0));
  }

  /// Where each diagonal starts in its row of the packed tensor.
  Tensor getStarts(Tensor diagonals) const {
    auto [above, below] = (node.has("align") ? node.text("align") : "LEFT_LEFT").split('_');
    Tensor isLeft = ((diagonals >= 0) & (above == "LEFT")) | ((diagonals <= 0) & (below == "LEFT"));
    return where(isLeft, 0, node.emit.integer(getLongest()) - getLengths(diagonals));
  }

  void setMatrix(Size newRows, Size newColumns) {
    rows = newRows;
    columns = newColumns;
    for (Size diagonal : {lowest, highest})
      node.emit.require(isEqual(diagonal, 0) || (-rows < diagonal && diagonal < columns),
                        "a matrix of {} by {} has no diagonal {}", {rows, columns, diagonal});
  }

  /// A matrix that has `packed` in the band, and `rest` elsewhere.
  Tensor spread(Tensor packed, Tensor rest) const {
    Emitter &emit = node.emit;
    Shape batch = packed.shape();
    batch.pop_back_n(getPackedShape().size());
    packed = packed.withShape(join(batch, getPackedShape()), "the sizes of the diagonals and the band");
    Tensor diagonals = emit.iota(columns) - emit.iota(rows).insertAxis(1);
    Tensor along = emit.iota(columns) - max(diagonals, 0) + getStarts(diagonals);
    Tensor positions = (emit.integer(highest) - diagonals) * emit.integer(getLongest()) + along;
    Tensor chosen = packed.reshape(join(batch, count() * getLongest())).gather(positions, std::ssize(batch));
    return where((diagonals >= emit.integer(lowest)) & (diagonals <= emit.integer(highest)), chosen, rest);
  }
};
} // namespace

/// The first versions of the ops have no such input.
static std::optional<Band> getBand(Node &node, size_t input) {
  if (input >= node.inputs().size())
    return Band{node};
  std::optional<Shape> limits = node.sizes(input);
  if (!limits || limits->empty() || limits->size() > 2) {
    (void)node.fail("k must be one diagonal, or the lowest and the highest");
    return std::nullopt;
  }
  Size lowest = limits->front();
  Size highest = limits->back();
  node.emit.require(lowest <= highest, "the diagonals {} and {} are in the wrong order", {lowest, highest});
  Size extraAxes = select(isEqual(lowest, highest), 0, 1);
  std::optional<int64_t> chosen = extraAxes.getKnown();
  if (!chosen)
    chosen = node.state.choose(&node.state, {0, 1}, "whether there are several diagonals",
                               [&] { return extraAxes; });
  if (!chosen || node.emit.hasFailed())
    return std::nullopt;
  return Band{node, lowest, chosen == 0 ? lowest : highest, chosen == 0};
}

static Tensor getPadding(Node &node) {
  size_t last = node.inputs().size() - 1;
  return last > 0 && node.hasRank(last, 0) ? node.input(last) : node.input(0).scalar(0.0);
}

static Results lowerMatrixDiag(Node &node) {
  std::optional<Band> band = getBand(node, 1);
  bool isSized = node.inputs().size() > 1;
  std::optional<Size> rows = isSized ? node.size(2) : Size(-1);
  std::optional<Size> columns = isSized ? node.size(3) : Size(-1);
  if (!band || !rows || !columns || !node.hasRankAtLeast(0, band->isSingle ? 1 : 2))
    return {};
  Size leastRows = node.input(0).size(-1) - minimum(band->highest, 0);
  Size leastColumns = node.input(0).size(-1) + maximum(band->lowest, 0);
  Condition isSquare = isEqual(*rows, -1) && isEqual(*columns, -1);
  auto resolve = [&](Size given, Size least) {
    Size size = select(isSquare, maximum(leastRows, leastColumns), select(isEqual(given, -1), least, given));
    node.emit.require(size >= least, "the diagonals need a size of {}, not {}", {least, size});
    return size;
  };
  band->rows = resolve(*rows, leastRows);
  band->columns = resolve(*columns, leastColumns);
  return band->spread(node.input(0), getPadding(node));
}

static Results lowerMatrixDiagPart(Node &node) {
  std::optional<Band> band = getBand(node, 1);
  if (!band || !node.hasRankAtLeast(0, 2))
    return {};
  Emitter &emit = node.emit;
  Tensor x = node.input(0);
  band->setMatrix(x.size(-2), x.size(-1));
  Shape batch = x.shape();
  batch.pop_back_n(2);
  Tensor diagonals = (emit.integer(band->highest) - emit.iota(band->count())).insertAxis(1);
  Tensor along = emit.iota(band->getLongest()) - band->getStarts(diagonals);
  Tensor positions = (along + max(-diagonals, 0)) * emit.integer(band->columns) + along + max(diagonals, 0);
  Tensor chosen = x.reshape(join(batch, band->rows * band->columns)).gather(positions, std::ssize(batch));
  return where((along >= 0) & (along < band->getLengths(diagonals)), chosen, getPadding(node))
      .reshape(join(batch, band->getPackedShape()));
}

static Results lowerMatrixSetDiag(Node &node) {
  std::optional<Band> band = getBand(node, 2);
  Tensor x = node.input(0);
  if (!band || !node.hasRankAtLeast(0, 2) || !node.hasRank(1, x.rank() - (band->isSingle ? 1 : 0)))
    return {};
  band->setMatrix(x.size(-2), x.size(-1));
  Shape expected = join(ArrayRef(x.shape()).drop_back(2), band->getPackedShape());
  return band->spread(node.input(1).withShape(expected, "the sizes of the diagonals and the band"), x);
}

ArrayRef<OpRecord> getDiagonalOps() {
  static constexpr OpRecord kOps[] = {
      {"MatrixDiag", lowerMatrixDiag},           {"MatrixDiagPart", lowerMatrixDiagPart},
      {"MatrixDiagPartV2", lowerMatrixDiagPart}, {"MatrixDiagPartV3", lowerMatrixDiagPart},
      {"MatrixDiagV2", lowerMatrixDiag},         {"MatrixDiagV3", lowerMatrixDiag},
      {"MatrixSetDiag", lowerMatrixSetDiag},     {"MatrixSetDiagV2", lowerMatrixSetDiag},
      {"MatrixSetDiagV3", lowerMatrixSetDiag},
  };
  return kOps;
}

} // namespace sluice::lower
