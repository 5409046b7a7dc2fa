// Factorizations of a batch of float64 or complex128 matrices. Each op works in its first output.
#include "runtime/ops/Call.h"
#include "runtime/ops/ComplexNumber.h"

#include <algorithm>
#include <limits>
#include <numeric>

using namespace sluice::runtime;

namespace {
template <typename Number>
struct Matrix {
  /// Item `index` of a tensor [batch, rows, columns].
  Matrix(const sluice_view &view, int64_t index)
      : rows(view.shape[1]), columns(view.shape[2]),
        data(static_cast<Number *>(view.data) + index * rows * columns) {}

  Number *operator[](int64_t row) const { return data + row * columns; }

  /// Adds a multiple of one row to another, from `column` on.
  void addRow(int64_t target, int64_t source, Number factor, int64_t column = 0) const {
    for (; column < columns; ++column)
      (*this)[target][column] = (*this)[target][column] + factor * (*this)[source][column];
  }

  void swapRows(int64_t first, int64_t second) const {
    if (first != second)
      std::swap_ranges((*this)[first], (*this)[first + 1], (*this)[second]);
  }

  void setToIdentity() const {
    std::fill_n(data, rows * columns, Number(0));
    for (int64_t index = 0; index < std::min(rows, columns); ++index)
      (*this)[index][index] = 1;
  }

  int64_t rows;
  int64_t columns;
  Number *data;
};
} // namespace

/// Copies input 0 to output 0, and calls `visit` with each of its matrices and that one's index.
static bool forEachMatrix(Call &call, auto visit) {
  const sluice_view &work = call.getOutput(0);
  int64_t bytes = countBytes(work.dtype, work.shape, work.rank);
  if (bytes > 0)
    std::memcpy(work.data, call.getInput(0).data, bytes);
  // A batch of empty matrices may be huge.
  bool hasResults = false;
  for (int64_t index = 0; index < call.getOutputCount(); ++index) {
    const sluice_view &output = call.getOutput(index);
    hasResults |= countBytes(output.dtype, output.shape, output.rank) > 0;
  }
  for (int64_t index = 0; hasResults && index < work.shape[0]; ++index)
    if (work.dtype == SLUICE_FLOAT64)
      visit(Matrix<double>(work, index), index);
    else
      visit(Matrix<Complex>(work, index), index);
  return true;
}

/// The sum of `a[i] * conjugate(b[i])`.
template <typename Number>
static Number dot(const Number *a, const Number *b, int64_t length) {
  Number sum = 0;
  for (int64_t index = 0; index < length; ++index)
    sum = sum + a[index] * conjugate(b[index]);
  return sum;
}

/// Where the squares would overflow or vanish, the elements are scaled first.
template <typename Number>
static double getLength(const Number *vector, int64_t count) {
  constexpr double kSafeSquare = 1e200;
  double square = getReal(dot(vector, vector, count));
  if (square > 1 / kSafeSquare && square < kSafeSquare)
    return std::sqrt(square);
  double largest = 0;
  for (int64_t index = 0; index < count; ++index)
    largest = std::max(largest, getMagnitude(vector[index]));
  if (largest == 0)
    return square;
  square = 0;
  for (int64_t index = 0; index < count; ++index)
    square += getSquaredMagnitude(vector[index] / largest);
  return largest * std::sqrt(square);
}

/// Reads and writes only the lower triangle. Where the matrix is not positive definite, a NaN is on the
/// diagonal.
SLUICE_OP(cholesky) {
  return forEachMatrix(call, [](auto a, int64_t) {
    for (int64_t row = 0; row < a.rows; ++row) {
      for (int64_t column = 0; column < row; ++column)
        a[row][column] = (a[row][column] - dot(a[row], a[column], column)) / getReal(a[column][column]);
      double square = getReal(a[row][row] - dot(a[row], a[row], row));
      a[row][row] = square > 0 ? std::sqrt(square) : std::numeric_limits<double>::quiet_NaN();
    }
  });
}

/// With partial pivoting. Gives L and U in one matrix, the i64 rows of the input that they make, and the i64
/// number of exchanges.
SLUICE_OP(lu) {
  return forEachMatrix(call, [&](auto a, int64_t index) {
    int64_t *order = call.output<int64_t>(1).data() + index * a.rows;
    int64_t &exchanges = call.output<int64_t>(2)[index] = 0;
    std::iota(order, order + a.rows, 0);
    for (int64_t step = 0; step < a.rows; ++step) {
      int64_t pivot = step;
      for (int64_t row = step + 1; row < a.rows; ++row)
        if (getMagnitude(a[row][step]) > getMagnitude(a[pivot][step]))
          pivot = row;
      exchanges += pivot == step ? 0 : 1;
      a.swapRows(step, pivot);
      std::swap(order[step], order[pivot]);
      for (int64_t row = step + 1; row < a.rows && getMagnitude(a[step][step]) != 0; ++row) {
        a[row][step] = a[row][step] / a[step][step];
        a.addRow(row, step, -a[row][step], step + 1);
      }
    }
  });
}

/// Takes right-hand sides, then matrices of which it reads the lower triangle.
SLUICE_OP(solve_lower) {
  return forEachMatrix(call, [&](auto x, int64_t index) {
    decltype(x) lower(call.getInput(1), index);
    for (int64_t row = 0; row < x.rows; ++row) {
      for (int64_t earlier = 0; earlier < row; ++earlier)
        x.addRow(row, earlier, -lower[row][earlier]);
      for (int64_t column = 0; column < x.columns; ++column)
        x[row][column] = x[row][column] / lower[row][row];
    }
  });
}

/// Turns the row into the vector v of the reflection I - tau v v*, whose leading 1 gives way to the real
/// number that the row is reflected to. That has the sign which avoids cancellation. Returns tau.
template <typename Number>
static Number makeReflection(Number *row, int64_t length) {
  Number first = row[0];
  double rest = getLength(row + 1, length - 1);
  if (rest == 0 && getMagnitude(first - getReal(first)) == 0)
    return 0;
  double image = std::hypot(getMagnitude(first), rest) * (getReal(first) >= 0 ? -1 : 1);
  for (int64_t index = 1; index < length; ++index)
    row[index] = row[index] / (first - image);
  row[0] = image;
  return (Number(image) - first) / image;
}

template <typename Number>
static void reflect(Number *row, const Number *vector, Number tau, int64_t length) {
  Number amount = tau * (row[0] + dot(row + 1, vector + 1, length - 1));
  row[0] = row[0] - amount;
  for (int64_t index = 1; index < length; ++index)
    row[index] = row[index] - amount * vector[index];
}

/// Householder's method, on transposed matrices so that columns are contiguous. Gives the transpose of R,
/// with leftovers above its diagonal, the transposed first columns of Q, and the factors [batch, 1, steps].
SLUICE_OP(qr) {
  return forEachMatrix(call, [&](auto a, int64_t index) {
    decltype(a) q(call.getOutput(1), index);
    decltype(a) taus(call.getOutput(2), index);
    for (int64_t step = 0; step < taus.columns; ++step) {
      taus[0][step] = makeReflection(a[step] + step, a.columns - step);
      for (int64_t later = step + 1; later < a.rows; ++later)
        reflect(a[later] + step, a[step] + step, conjugate(taus[0][step]), a.columns - step);
    }
    q.setToIdentity();
    for (int64_t step = taus.columns - 1; step >= 0; --step)
      for (int64_t row = step; row < q.rows; ++row)
        reflect(q[row] + step, a[step] + step, taus[0][step], a.columns - step);
  });
}

/// Rotates two rows of `a` until they are orthogonal, and those of `v` alike. False if they already were.
template <typename Number>
static bool orthogonalize(Matrix<Number> a, Matrix<Number> v, int64_t first, int64_t second) {
  double firstLength = getLength(a[first], a.columns);
  double secondLength = getLength(a[second], a.columns);
  // Of the rows' directions, so that it does not depend on their scale.
  Number overlap = 0;
  for (int64_t column = 0; column < a.columns; ++column)
    overlap = overlap + a[first][column] / firstLength * conjugate(a[second][column] / secondLength);
  double size = getMagnitude(overlap);
  if (!(size > 4 * std::numeric_limits<double>::epsilon()))
    return false;
  double cotangent = (secondLength / firstLength - firstLength / secondLength) / (2 * size);
  double tangent = std::copysign(1.0, cotangent) / (std::fabs(cotangent) + std::hypot(1.0, cotangent));
  double cosine = 1 / std::hypot(1.0, tangent);
  Number sine = overlap / size * (cosine * tangent);
  for (Matrix<Number> matrix : {a, v}) {
    for (int64_t column = 0; column < matrix.columns; ++column) {
      Number old = matrix[first][column];
      matrix[first][column] = old * cosine - sine * matrix[second][column];
      matrix[second][column] = conjugate(sine) * old + matrix[second][column] * cosine;
    }
  }
  return true;
}

/// One-sided Jacobi. Gives V A, whose rows are orthogonal and by descending length, and the unitary V.
SLUICE_OP(orthogonalize_rows) {
  // It converges quadratically, usually within ten sweeps.
  constexpr int kMostSweeps = 60;
  return forEachMatrix(call, [&](auto a, int64_t index) {
    decltype(a) v(call.getOutput(1), index);
    v.setToIdentity();
    bool hasRotated = true;
    for (int sweep = 0; hasRotated && sweep < kMostSweeps; ++sweep) {
      hasRotated = false;
      for (int64_t first = 0; first < a.rows; ++first)
        for (int64_t second = first + 1; second < a.rows; ++second)
          hasRotated |= orthogonalize(a, v, first, second);
    }
    for (int64_t place = 0; place < a.rows; ++place) {
      int64_t longest = place;
      for (int64_t row = place + 1; row < a.rows; ++row)
        longest = getLength(a[row], a.columns) > getLength(a[longest], a.columns) ? row : longest;
      a.swapRows(place, longest);
      v.swapRows(place, longest);
    }
  });
}
