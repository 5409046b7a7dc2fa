// Products and solutions with matrices that are given by a few diagonals.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/math/MatrixBatch.h"

using namespace mlir;

namespace sluice::lower {

static Tensor getRightSide(const Batch &batch, size_t input, Tensor diagonals) {
  return batch.get(input).withSize(1, diagonals.size(2), "the rows of the matrix and the right-hand side");
}

static Results lowerTridiagonalProduct(Node &node) {
  Batch batch(node, 4);
  if (!batch)
    return {};
  Tensor x = batch.get(3);
  Size rows = x.size(1);
  Size neighbours = maximum(rows - 1, 0);
  auto getDiagonal = [&](size_t input) {
    return transposed(
        batch.get(input).withShape({x.size(0), 1, rows}, "the sizes of a diagonal and of [1, rows]"));
  };
  // The terms of the rows from `target` on, with those of x from `source` on.
  auto getTerms = [&](size_t input, Size target, Size source) {
    Tensor terms = getDiagonal(input).slice(1, target, neighbours) * x.slice(1, source, neighbours);
    return terms.pad(x.scalar(0.0), {0, target, 0}, x.shape());
  };
  Size second = rows - neighbours;
  return batch.give(getDiagonal(1) * x + getTerms(0, 0, second) + getTerms(2, second, 0));
}

static Results lowerTridiagonalSolve(Node &node) {
  Batch batch(node, 2);
  if (!batch)
    return {};
  Tensor diagonals = batch.get(0).withSize(1, 3, "the number of diagonals and 3");
  Tensor b = getRightSide(batch, 1, diagonals);
  double epsilon = realPart(node.input(0)).element().isF64() ? 0x1p-52 : 0x1p-23;
  Tensor least = abs(diagonals).reduce(Function::Max, {1, 2}) * epsilon;
  return batch.give(callOnMatrices("solve_tridiagonal",
                                   {b, diagonals, node.flag("perturb_singular") ? least : least.zeros()},
                                   {{b.element(), {b.size(0), b.size(1), 3}}})
                        .front());
}

/// An upper triangle is a lower one with its rows and columns in reverse.
static Results lowerBandedSolve(Node &node) {
  Batch batch(node, 2, /*broadcasts=*/true);
  if (!batch)
    return {};
  Emitter &emit = node.emit;
  Tensor bands = batch.get(0);
  Size count = bands.size(1);
  Size rows = bands.size(2);
  emit.require(count > 0 && count <= rows, "a matrix of {} rows cannot have {} bands", {rows, count});
  Tensor b = getRightSide(batch, 1, bands);
  if (!node.flag("lower"))
    bands = bands.reverse(1).reverse(2);
  if (node.flag("adjoint")) {
    // Row i of the reversed adjoint has the elements of column `rows - 1 - i`.
    Tensor places = emit.iota(count).insertAxis(1) * emit.integer(rows + 1) + emit.iota(rows).reverse(0);
    bands = conjugate(bands.reshape({bands.size(0), count * rows}).gather(places, 1));
  }
  auto orient = [&](Tensor x) { return node.flag("lower") == node.flag("adjoint") ? x.reverse(1) : x; };
  return batch.give(orient(callOnMatrices("solve_banded", {orient(b), bands}).front()));
}

ArrayRef<OpRecord> getBandOps() {
  static constexpr OpRecord kOps[] = {
      {"BandedTriangularSolve", lowerBandedSolve, {}, "Computed by the runtime library, in float64"},
      {"TridiagonalMatMul", lowerTridiagonalProduct},
      {"TridiagonalSolve",
       lowerTridiagonalSolve,
       {},
       "Computed by the runtime library, in float64, and always with pivoting"},
  };
  return kOps;
}

} // namespace sluice::lower
