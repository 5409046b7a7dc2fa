// Eigenvalues of Hermitian matrices, and singular values. Reflections make a matrix a real band, on which the
// implicit QR iteration then runs (Golub and Van Loan, "Matrix Computations", sections 8.3 and 8.6).
#include "runtime/ops/numeric/Householder.h"
#include "runtime/ops/numeric/Rotations.h"

#include <limits>

using namespace sluice::runtime;

static constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
/// For each value. It usually takes two.
static constexpr int64_t kMostSweeps = 60;

namespace {
/// A diagonal, and the one beside it.
struct Band {
  explicit Band(Matrix<double> both) : diagonal(both[0]), beside(both[1]), size(both.columns) {}

  /// Calls `sweep` on the last block that is not yet diagonal, with its first and last index, until there is
  /// none. The band's largest number is 1 meanwhile. If one is not finite, all values become NaN.
  void diagonalize(const auto &sweep) {
    beside[size - 1] = 0;
    double scale = std::numeric_limits<double>::min();
    for (int64_t index = 0; index < size; ++index)
      scale = std::max({scale, std::fabs(diagonal[index]), std::fabs(beside[index])}) +
              (diagonal[index] * 0 + beside[index] * 0);
    for (int64_t index = 0; index < size; ++index) {
      diagonal[index] /= scale;
      beside[index] /= scale;
    }
    int64_t sweepsLeft = std::isnan(scale) ? 0 : kMostSweeps * size;
    for (int64_t last = size - 1; last > 0 && sweepsLeft > 0;) {
      int64_t first = last;
      while (first > 0 && !splitsAfter(first - 1))
        --first;
      if (first == last)
        --last;
      else if (sweep(first, last); --sweepsLeft == 0)
        scale = std::numeric_limits<double>::quiet_NaN();
    }
    for (int64_t index = 0; index < size; ++index)
      diagonal[index] *= scale;
  }

  bool splitsAfter(int64_t index) const {
    double neighbours = std::fabs(diagonal[index]) + std::fabs(diagonal[index + 1]);
    if (std::fabs(beside[index]) <= kEpsilon * std::max(neighbours / 2, kEpsilon))
      beside[index] = 0;
    return beside[index] == 0;
  }

  /// Sorts the diagonal, and the rows of the matrices with it.
  void sort(const auto &comesFirst, auto... vectors) const {
    for (int64_t place = 0; place < size; ++place) {
      int64_t next = std::min_element(diagonal + place, diagonal + size, comesFirst) - diagonal;
      std::swap(diagonal[place], diagonal[next]);
      ((vectors.rows > 0 ? vectors.swapRows(place, next) : void()), ...);
    }
  }

  double *diagonal;
  double *beside;
  int64_t size;
};
} // namespace

/// Wilkinson's: the eigenvalue of [a, b; b, c] that is nearer to c.
static double findShift(double a, double b, double c) {
  double half = (a - c) / 2;
  return b == 0 ? c : c - b * (b / (half + std::copysign(std::hypot(half, b), half)));
}

template <typename Number>
static std::span<std::byte> getBytes(Matrix<Number> matrix) {
  return std::as_writable_bytes(std::span(matrix.data, matrix.rows * matrix.columns));
}

template <typename Number>
static void fillIfUndefined(const Band &band, Matrix<Number> vectors) {
  if (std::isnan(band.diagonal[0]))
    std::fill_n(vectors.data, vectors.rows * vectors.columns, band.diagonal[0]);
}

/// Leaves the reflections in `a`. `image` is a spare row.
template <typename Number>
static void tridiagonalize(ThreadPool &threads, Matrix<Number> a, const Band &band, Number *taus,
                           Number *image) {
  for (int64_t step = 0; step + 1 < a.rows; ++step) {
    Matrix<Number> rest = a.fromRow(step + 1).fromColumn(step + 1);
    Number *vector = a[step] + step + 1;
    Number tau = taus[step] = makeReflection(vector, rest.rows);
    band.beside[step] = getReal(std::exchange(vector[0], 1));
    forEachRow(threads, rest,
               [&](int64_t row) SLUICE_INLINE { image[row] = tau * dot(vector, rest[row], rest.columns); });
    subtractMultiple(image, tau * dot(vector, image, rest.rows) / 2, vector, rest.rows);
    forEachRow(threads, rest, [&](int64_t row) SLUICE_INLINE {
      subtractMultiple(rest[row], conjugate(image[row]), vector, rest.columns);
      subtractMultiple(rest[row], conjugate(vector[row]), image, rest.columns);
    });
  }
  for (int64_t index = 0; index < a.rows; ++index)
    band.diagonal[index] = getReal(a[index][index]);
}

static void sweepTridiagonal(const Band &band, int64_t first, int64_t last, RotatedRows &vectors) {
  auto [diagonal, beside, _] = band;
  double lead = diagonal[first] - findShift(diagonal[last - 1], beside[last - 1], diagonal[last]);
  double bulge = beside[first];
  for (int64_t index = first; index < last; ++index) {
    Rotation rotation = Rotation::toAxis(lead, bulge);
    if (index > first)
      rotation.apply(beside[index - 1], bulge);
    double below = beside[index];
    rotation.apply(diagonal[index], below);
    rotation.apply(beside[index], diagonal[index + 1]);
    rotation.apply(diagonal[index], beside[index]);
    rotation.apply(below, diagonal[index + 1]);
    bulge = 0;
    rotation.apply(bulge, beside[index + 1]);
    lead = beside[index];
    vectors.rotate(index, index + 1, rotation);
  }
}

/// Takes the transpose of a Hermitian matrix. Gives leftovers, two spare rows, the ascending eigenvalues over
/// a spare row, and the eigenvectors as rows, which may be none.
SLUICE_OP(hermitian_eigenvalues) {
  return forEachMatrix(call, [&]<typename Number>(Matrix<Number> a, int64_t index) {
    auto spare = Matrix<Number>::get(call.getOutput(1), index);
    Band band(Matrix<double>::get(call.getOutput(2), index));
    auto vectors = Matrix<Number>::get(call.getOutput(3), index);
    tridiagonalize(call.getThreads(), a, band, spare[0], spare[1]);
    multiplyLaterReflections(call.getThreads(), a, spare[0], vectors);
    RotatedRows rotated(call.getThreads(), vectors, getBytes(a));
    band.diagonalize([&](int64_t first, int64_t last) { sweepTridiagonal(band, first, last, rotated); });
    rotated.finish();
    band.sort(std::less(), vectors);
    fillIfUndefined(band, vectors);
  });
}

/// Leaves the reflections from the left in the rows of `a`, and those from the right in its columns. `spare`
/// gets the factors of each, and has a third row.
template <typename Number>
static void bidiagonalize(ThreadPool &threads, Matrix<Number> a, const Band &band, Matrix<Number> spare) {
  for (int64_t step = 0; step < a.rows; ++step) {
    Matrix<Number> rest = a.fromRow(step + 1).fromColumn(step);
    spare[0][step] = makeReflection(a[step] + step, rest.columns);
    band.diagonal[step] = getReal(a[step][step]);
    if (rest.rows == 0)
      break;
    reflectRows(threads, rest, a[step] + step, conjugate(spare[0][step]));
    Number *vector = spare[2];
    for (int64_t row = 0; row < rest.rows; ++row)
      vector[row] = conjugate(rest[row][0]);
    spare[1][step] = makeReflection(vector, rest.rows);
    band.beside[step] = getReal(vector[0]);
    for (int64_t row = 0; row < rest.rows; ++row)
      rest[row][0] = vector[row];
    reflectAcrossRows(threads, rest.fromColumn(1), vector, spare[1][step]);
  }
}

/// A zero on the diagonal would stall the iteration. This clears its row or column, which splits the block.
static bool splitAtZero(const Band &band, int64_t first, int64_t last, RotatedRows &left,
                        RotatedRows &right) {
  auto [diagonal, beside, _] = band;
  auto isZero = [](double value) { return std::fabs(value) <= kEpsilon * kEpsilon; };
  int64_t zero = std::find_if(diagonal + first, diagonal + last + 1, isZero) - diagonal;
  if (zero > last)
    return false;
  diagonal[zero] = 0;
  bool clearsRow = zero < last;
  int64_t direction = clearsRow ? 1 : -1;
  double bulge = std::exchange(beside[clearsRow ? zero : zero - 1], 0);
  for (int64_t index = zero + direction; index >= first && index <= last; index += direction) {
    Rotation rotation = Rotation::toAxis(diagonal[index], bulge);
    rotation.apply(diagonal[index], bulge);
    bulge = 0;
    if (int64_t next = clearsRow ? index : index - 1; next >= first)
      rotation.apply(beside[next], bulge);
    (clearsRow ? left : right).rotate(index, zero, rotation);
  }
  return true;
}

static void sweepBidiagonal(const Band &band, int64_t first, int64_t last, RotatedRows &left,
                            RotatedRows &right) {
  auto [diagonal, beside, _] = band;
  auto getSquaredColumn = [&](int64_t column) {
    return diagonal[column] * diagonal[column] +
           (column > first ? beside[column - 1] * beside[column - 1] : 0);
  };
  double shift =
      findShift(getSquaredColumn(last - 1), diagonal[last - 1] * beside[last - 1], getSquaredColumn(last));
  double lead = getSquaredColumn(first) - shift;
  double bulge = diagonal[first] * beside[first];
  for (int64_t index = first; index < last; ++index) {
    Rotation ofColumns = Rotation::toAxis(lead, bulge);
    if (index > first)
      ofColumns.apply(beside[index - 1], bulge);
    ofColumns.apply(diagonal[index], beside[index]);
    bulge = 0;
    ofColumns.apply(bulge, diagonal[index + 1]);
    right.rotate(index, index + 1, ofColumns);

    Rotation ofRows = Rotation::toAxis(diagonal[index], bulge);
    ofRows.apply(diagonal[index], bulge);
    ofRows.apply(beside[index], diagonal[index + 1]);
    bulge = 0;
    ofRows.apply(bulge, beside[index + 1]);
    left.rotate(index, index + 1, ofRows);
    lead = beside[index];
  }
}

/// Takes the transpose of a square matrix. Gives leftovers, three spare rows, the descending singular values
/// over a spare row, and the left and the right singular vectors as rows, which may be none.
SLUICE_OP(singular_values) {
  return forEachMatrix(call, [&]<typename Number>(Matrix<Number> a, int64_t index) {
    ThreadPool &threads = call.getThreads();
    auto spare = Matrix<Number>::get(call.getOutput(1), index);
    Band band(Matrix<double>::get(call.getOutput(2), index));
    auto left = Matrix<Number>::get(call.getOutput(3), index);
    auto right = Matrix<Number>::get(call.getOutput(4), index);
    bidiagonalize(threads, a, band, spare);
    if (left.rows > 0) {
      multiplyReflections(threads, a, spare[0], left);
      for (int64_t row = 0; row < a.rows; ++row)
        for (int64_t column = row + 1; column < a.columns; ++column)
          a[row][column] = a[column][row];
      multiplyLaterReflections(threads, a, spare[1], right);
    }
    RotatedRows rotatedLeft(threads, left, getBytes(a.above(a.rows / 2)));
    RotatedRows rotatedRight(threads, right, getBytes(a.fromRow(a.rows / 2)));
    band.diagonalize([&](int64_t first, int64_t last) {
      if (!splitAtZero(band, first, last, rotatedLeft, rotatedRight))
        sweepBidiagonal(band, first, last, rotatedLeft, rotatedRight);
    });
    rotatedLeft.finish();
    rotatedRight.finish();
    for (int64_t row = 0; row < left.rows; ++row)
      if (band.diagonal[row] < 0)
        std::transform(left[row], left[row] + left.columns, left[row], std::negate());
    std::transform(band.diagonal, band.diagonal + band.size, band.diagonal,
                   [](double x) { return std::fabs(x); });
    band.sort(std::greater(), left, right);
    fillIfUndefined(band, left);
    fillIfUndefined(band, right);
  });
}
