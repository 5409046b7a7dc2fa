// Systems of equations whose matrices have only a few diagonals. Each op first takes the right-hand sides.
#include "runtime/ops/numeric/Matrix.h"

using namespace sluice::runtime;

template <typename Number>
static void divideRow(Matrix<Number> x, int64_t row, Number divisor) {
  for (int64_t column = 0; column < x.columns; ++column)
    x[row][column] = x[row][column] / divisor;
}

/// Takes the bands of a lower triangle. Element (k, i) is that of row i and column i - k.
SLUICE_OP(solve_banded) {
  return forEachMatrix(call, [&]<typename Number>(Matrix<Number> x, int64_t index) {
    auto bands = Matrix<Number>::get(call.getInput(1), index);
    for (int64_t row = 0; row < x.rows; ++row) {
      for (int64_t band = 1; band < std::min(bands.rows, row + 1); ++band)
        subtractMultiple(x[row], bands[band][row], x[row - band], x.columns);
      divideRow(x, row, bands[0][row]);
    }
  });
}

/// Gaussian elimination with partial pivoting. Row i of `upper` gets the three elements from the diagonal on.
template <typename Number>
static void eliminate(Matrix<Number> diagonals, Matrix<Number> upper, Matrix<Number> x) {
  int64_t size = x.rows;
  auto getAbove = [&](int64_t row) { return row + 1 < size ? diagonals[0][row] : Number(); };
  std::array<Number, 3> pivot = {diagonals[1][0], getAbove(0), Number()};
  for (int64_t row = 0; row + 1 < size; ++row) {
    std::array<Number, 3> next = {diagonals[2][row + 1], diagonals[1][row + 1], getAbove(row + 1)};
    if (getMagnitude(next[0]) > getMagnitude(pivot[0])) {
      std::swap(pivot, next);
      x.swapRows(row, row + 1);
    }
    Number factor = getMagnitude(next[0]) == 0 ? Number() : next[0] / pivot[0];
    subtractMultiple(x[row + 1], factor, x[row], x.columns);
    std::ranges::copy(pivot, upper[row]);
    pivot = {next[1] - factor * pivot[1], next[2] - factor * pivot[2], Number()};
  }
  std::ranges::copy(pivot, upper[size - 1]);
}

/// Takes the upper, main and lower diagonals as three rows, and an f64 for each matrix that stands in for a
/// pivot of 0. If that is 0 too, the solution is NaN. Also gives [batch, rows, 3] to work in.
SLUICE_OP(solve_tridiagonal) {
  return forEachMatrix(call, [&]<typename Number>(Matrix<Number> x, int64_t index) {
    auto upper = Matrix<Number>::get(call.getOutput(1), index);
    eliminate(Matrix<Number>::get(call.getInput(1), index), upper, x);
    for (int64_t row = x.rows - 1; row >= 0; --row) {
      Number pivot = getMagnitude(upper[row][0]) == 0 ? call.input<double>(2)[index] : upper[row][0];
      if (getMagnitude(pivot) == 0) {
        std::fill_n(asReals(x).data, x.rows * asReals(x).columns, NAN);
        return;
      }
      for (int64_t band = 1; band < std::min<int64_t>(3, x.rows - row); ++band)
        subtractMultiple(x[row], upper[row][band], x[row + band], x.columns);
      divideRow(x, row, pivot);
    }
  });
}
