// Solving and factorizing batches of matrices.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/math/MatrixBatch.h"
#include "compiler/lower/ops/math/Special.h"
#include "compiler/lower/ops/nn/Xla.h"
#include "compiler/prim/builder/Complex.h"

using namespace mlir;

namespace sluice::lower {

namespace {
struct LuFactors {
  Tensor both;
  Tensor rows;
  Tensor exchanges;
};

/// How many columns of an orthogonal factor are wanted.
enum class Vectors : uint8_t { None, Thin, Full };

struct QrFactors {
  Tensor q;
  Tensor r;
};

struct SingularFactors {
  Tensor values;
  Tensor left;
  Tensor right;
};
} // namespace

/// The column of each element less its row.
static Tensor getOffsets(Tensor a) {
  return a.getEmitter().iota(a.size(2)) - a.getEmitter().iota(a.size(1)).insertAxis(1);
}

static Tensor getIdentityLike(Tensor a) {
  return (getOffsets(a) == 0).to(a.element()).broadcastTo(a.shape());
}

static Tensor getDiagonal(Tensor a) {
  Tensor positions =
      a.getEmitter().iota(minimum(a.size(1), a.size(2))) * a.getEmitter().integer(a.size(2) + 1);
  return a.reshape({a.size(0), a.size(1) * a.size(2)}).gather(positions, 1);
}

static void requireInvertible(Node &node, Tensor triangle) {
  if (!xla::compiles(node))
    node.emit.requireAll(getDiagonal(triangle) != 0, "the matrix is not invertible");
}

static Tensor solveLower(Tensor lower, Tensor b) {
  return callOnMatrices(
             "solve_lower",
             {b.withSize(1, lower.size(1), "the rows of the matrix and the right-hand side"), lower})
      .front();
}

static Tensor solveUpper(Tensor upper, Tensor b) {
  return solveLower(upper.reverse(1).reverse(2), b.reverse(1)).reverse(1);
}

static LuFactors factorizeLu(Tensor a) {
  Type index = a.getEmitter().builder.getI64Type();
  SmallVector<Tensor> results =
      callOnMatrices("lu", a, {{index, {a.size(0), a.size(1)}}, {index, {a.size(0)}}});
  return {results[0], results[1], results[2]};
}

static Tensor solve(Node &node, Tensor a, Tensor b) {
  Emitter &emit = a.getEmitter();
  LuFactors lu = factorizeLu(a);
  requireInvertible(node, lu.both);
  b = b.withSize(1, a.size(1), "the rows of the matrix and the right-hand side");
  Tensor rows = lu.rows + (emit.iota(a.size(0)) * emit.integer(a.size(1))).insertAxis(1);
  Tensor permuted = b.reshape({b.size(0) * b.size(1), b.size(2)}).gather(rows, 0);
  return solveUpper(lu.both, solveLower(where(getOffsets(a) == 0, 1, lu.both), permuted));
}

static Vectors getWantedVectors(Node &node) {
  return node.flag("full_matrices") ? Vectors::Full : Vectors::Thin;
}

static QrFactors factorizeQr(Tensor a, Vectors wanted) {
  Size steps = minimum(a.size(1), a.size(2));
  Size width = wanted == Vectors::Full ? a.size(1) : steps;
  SmallVector<Tensor> results =
      callOnMatrices("qr", transposed(a),
                     {{a.element(), {a.size(0), wanted == Vectors::None ? 0 : width, a.size(1)}},
                      {a.element(), {a.size(0), 1, steps}}});
  Tensor r = transposed(results[0]).slice(1, 0, width);
  return {transposed(results[1]), where(getOffsets(r) >= 0, r, 0)};
}

/// The values of a square matrix, and then `sets` matrices of vectors as columns.
static SmallVector<Tensor> findSpectrum(StringRef callee, Tensor a, int64_t sets, bool hasVectors) {
  Size count = a.size(0);
  Size size = a.size(1);
  SmallVector<std::pair<Type, Shape>> others = {{a.element(), {count, sets + 1, size}},
                                                {a.getEmitter().builder.getF64Type(), {count, 2, size}}};
  others.append(sets, {a.element(), {count, hasVectors ? size : 0, size}});
  SmallVector<Tensor> results = callOnMatrices(callee, transposed(a), others);
  SmallVector<Tensor> spectrum = {results[2].slice(1, 0, 1).reshape({count, size})};
  llvm::append_range(spectrum, llvm::map_range(llvm::drop_begin(results, 3), transposed));
  return spectrum;
}

static SingularFactors factorizeSquare(Tensor a, Vectors wanted) {
  SmallVector<Tensor> spectrum = findSpectrum("singular_values", a, 2, wanted != Vectors::None);
  return {spectrum[0], spectrum[1], spectrum[2]};
}

/// Through QR, so that the slower method sees only the smaller square.
static SingularFactors factorizeTall(Tensor a, Vectors wanted) {
  Size size = a.size(2);
  if (a.size(1) == size)
    return factorizeSquare(a, wanted);
  QrFactors qr = factorizeQr(a, wanted);
  SingularFactors factors = factorizeSquare(qr.r.slice(1, 0, size), wanted);
  if (wanted != Vectors::None)
    factors.left = matmul(qr.q.slice(2, 0, size), factors.left);
  if (wanted == Vectors::Full)
    factors.left = concat({factors.left, qr.q.slice(2, size, a.size(1) - size)}, 2);
  return factors;
}

static SingularFactors factorizeSingular(Tensor a, Vectors wanted) {
  bool isFull = wanted == Vectors::Full;
  Size rows = a.size(1);
  Size columns = a.size(2);
  Size longer = maximum(rows, columns);
  Size shorter = minimum(rows, columns);
  // Which side is longer may be known only at run time, so both choices are cut to the same shape.
  Tensor isTall = a.getEmitter().integer(select(rows >= columns, 1, 0)) != 0;
  auto choose = [&](Tensor tall, Tensor wide, Size height, Size width) {
    auto fit = [&](Tensor x) { return x.pad(x.scalar(0.0), {0, 0, 0}, {x.size(0), height, width}); };
    std::optional<bool> known = (rows >= columns).getKnown();
    return known ? fit(*known ? tall : wide) : where(isTall, fit(tall), fit(wide));
  };
  SingularFactors tall = factorizeTall(choose(a, adjoint(a), longer, shorter), wanted);
  return {tall.values.withSize(1, shorter, "the numbers of values"),
          choose(tall.left, tall.right, rows, isFull ? rows : shorter),
          choose(tall.right, tall.left, columns, isFull ? columns : shorter)};
}

/// TensorFlow fills the lower triangle with NaNs if the matrix is not positive definite.
static Tensor factorizeCholesky(Tensor a) {
  Tensor lower = callOnMatrices("cholesky", a).front();
  Tensor diagonal = getDiagonal(lower);
  Tensor fails = (diagonal != diagonal).reduce(Function::Max, 1).alongAxis(0, 3);
  return where(getOffsets(a) <= 0, where(fails, kNan, lower), 0);
}

static Results lowerCholesky(Node &node) {
  Batch batch(node, 1);
  return batch ? batch.give(factorizeCholesky(batch.getSquare(0))) : Results();
}

static Results lowerLu(Node &node) {
  Batch batch(node, 1);
  if (!batch)
    return {};
  LuFactors lu = factorizeLu(batch.getSquare(0));
  requireInvertible(node, lu.both);
  return {batch.give(lu.both), batch.give(lu.rows, 1)};
}

static Results lowerDeterminant(Node &node) {
  Batch batch(node, 1);
  if (!batch)
    return {};
  LuFactors lu = factorizeLu(batch.getSquare(0));
  Tensor pivots = getDiagonal(lu.both);
  Tensor parity = (1 - 2 * (lu.exchanges & 1)).to(pivots.element());
  if (node.getOp() == "MatrixDeterminant")
    return batch.give(parity * pivots.reduce(Function::Mul, 1));
  Tensor sizes = abs(pivots);
  Tensor phases = where(sizes == 0, 0, pivots / sizes.to(pivots.element()));
  return {batch.give(parity * phases.reduce(Function::Mul, 1)),
          batch.give(log(sizes).reduce(Function::Add, 1), 1)};
}

static Results lowerSolve(Node &node) {
  Batch batch(node, node.inputs().size());
  if (!batch)
    return {};
  Tensor a = node.flag("adjoint") ? adjoint(batch.getSquare(0)) : batch.getSquare(0);
  return batch.give(solve(node, a, node.inputs().size() == 2 ? batch.get(1) : getIdentityLike(a)));
}

static Results lowerTriangularSolve(Node &node) {
  Batch batch(node, 2, /*broadcasts=*/true);
  if (!batch)
    return {};
  Tensor a = node.flag("adjoint") ? adjoint(batch.getSquare(0)) : batch.getSquare(0);
  bool isLower = node.flag("lower") != node.flag("adjoint");
  return batch.give(isLower ? solveLower(a, batch.get(1)) : solveUpper(a, batch.get(1)));
}

/// The shortest of the best solutions, through the singular values. Those lost in rounding count as zero.
static Results lowerLeastSquares(Node &node) {
  Batch batch(node, 2);
  if (!batch || !node.hasRank(2, 0))
    return {};
  Tensor a = batch.get(0);
  node.emit.requireAll(node.input(2) >= 0, "l2_regularizer must not be negative");
  auto [values, left, right] = factorizeSingular(a, Vectors::Thin);
  Tensor inverses = 1 / (values + node.input(2) / values);
  if (!node.flag("fast")) {
    double epsilon = realPart(node.input(0)).element().isF64() ? 0x1p-52 : 0x1p-23;
    Tensor least = values.reduce(Function::Max, 1, /*keep=*/true) * values.scalar(values.size(1)) * epsilon;
    inverses = where(values > least, 1 / values, 0);
  }
  return batch.give(
      matmul(right * inverses.to(a.element()).insertAxis(1), matmul(adjoint(left), batch.get(1))));
}

static Results lowerQr(Node &node) {
  Batch batch(node, 1);
  if (!batch)
    return {};
  QrFactors qr = factorizeQr(batch.get(0), getWantedVectors(node));
  return {batch.give(qr.q), batch.give(qr.r)};
}

static Results lowerSvd(Node &node) {
  Batch batch(node, 1);
  if (!batch)
    return {};
  Vectors wanted = node.flag("compute_uv") ? getWantedVectors(node) : Vectors::None;
  if (node.getOp() == "XlaSvd")
    wanted = Vectors::Full;
  auto [values, left, right] = factorizeSingular(batch.get(0), wanted);
  if (wanted == Vectors::None)
    return {batch.give(values), makeEmpty(node), makeEmpty(node)};
  return {batch.give(values), batch.give(left), batch.give(right)};
}

static Results lowerSelfAdjointEig(Node &node) {
  Batch batch(node, 1);
  if (!batch)
    return {};
  bool isXla = node.has("lower");
  Tensor lower = isXla && !node.flag("lower") ? adjoint(batch.getSquare(0)) : batch.getSquare(0);
  Tensor offsets = getOffsets(lower);
  Tensor a =
      where(offsets < 0, lower, where(offsets == 0, realPart(lower).to(lower.element()), adjoint(lower)));
  bool isStacked = node.getOp() == "SelfAdjointEig";
  bool hasVectors = isStacked || isXla || node.flag("compute_v");
  SmallVector<Tensor> spectrum = findSpectrum("hermitian_eigenvalues", a, 1, hasVectors);
  if (isStacked)
    return batch.give(concat({spectrum[0].to(a.element()).insertAxis(1), spectrum[1]}, 1));
  return {batch.give(spectrum[0]), hasVectors ? batch.give(spectrum[1]) : makeEmpty(node)};
}

static Results lowerCross(Node &node) {
  if (!node.hasRankAtLeast(0, 1) || !node.hasRank(1, node.input(0).rank()))
    return {};
  node.emit.require(isEqual(node.input(0).size(-1), 3), "it needs vectors of 3 elements, not {}",
                    node.input(0).size(-1), prim::Status::FailedPrecondition);
  Tensor a = node.input(0).withSize(-1, 3, "the last size and 3");
  Tensor b = node.input(1).withShape(a.shape(), "the sizes of the two inputs");
  auto rotate = [&](Tensor x, int by) {
    return x.gather(map(Function::Rem, {node.emit.iota(3) + by, 3}), x.rank() - 1);
  };
  return rotate(a, 1) * rotate(b, 2) - rotate(a, 2) * rotate(b, 1);
}

ArrayRef<OpRecord> getLinearAlgebraOps() {
  using enum Trait;
  static constexpr StringLiteral kSteps = "Computed by the runtime library, in float64";
  static constexpr StringLiteral kSpectrum =
      "Computed by the runtime library, in float64. A vector's sign or phase may differ from TensorFlow's";
  static constexpr OpRecord kOps[] = {
      {"Cholesky", lowerCholesky, {}, kSteps},
      {"Cross", lowerCross, Widened},
      {"LogMatrixDeterminant", lowerDeterminant, {}, kSteps},
      {"Lu", lowerLu, {}, kSteps},
      {"MatrixDeterminant", lowerDeterminant, {}, kSteps},
      {"MatrixInverse", lowerSolve, {}, kSteps},
      {"MatrixSolve", lowerSolve, {}, kSteps},
      {"MatrixSolveLs",
       lowerLeastSquares,
       {},
       "It always uses a singular value decomposition, whatever `fast` says"},
      {"MatrixTriangularSolve", lowerTriangularSolve, {}, kSteps},
      {"Qr", lowerQr, {}, kSteps},
      {"SelfAdjointEig", lowerSelfAdjointEig, {}, kSpectrum},
      {"SelfAdjointEigV2", lowerSelfAdjointEig, {}, kSpectrum},
      {"Svd", lowerSvd, {}, kSpectrum},
      {"XlaSelfAdjointEig", lowerSelfAdjointEig, {}, kSpectrum},
      {"XlaSvd", lowerSvd, {}, kSpectrum},
  };
  return kOps;
}

} // namespace sluice::lower
