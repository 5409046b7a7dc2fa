// Orthogonal factors of a batch of float64 or complex128 matrices. Each op works in its first output.
#include "runtime/ops/numeric/Matrix.h"

#include <limits>

using namespace sluice::runtime;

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

namespace {
/// The reflections of a few steps, applied together by two matrix products.
template <typename Number>
class Reflections {
public:
  static constexpr int64_t kMost = 16;

  /// `vectors` has the steps' rows, from the first one's column on. While this lives, their triangle holds
  /// the ones and zeros that are otherwise implied.
  Reflections(ThreadPool &threads, Matrix<Number> vectors, const Number *taus)
      : threads(threads), vectors(vectors), taus(taus) {
    for (int64_t row = 0; row < vectors.rows; ++row)
      for (int64_t column = 0; column <= row; ++column)
        triangle[row][column] = std::exchange(vectors[row][column], row == column ? 1 : 0);
    subtractProduct(threads, {&overlaps[0][0], vectors.rows, vectors.rows, kMost}, vectors, vectors,
                    Product::Adjoint);
  }
  Reflections(const Reflections &) = delete;
  Reflections &operator=(const Reflections &) = delete;
  ~Reflections() {
    for (int64_t row = 0; row < vectors.rows; ++row)
      std::copy_n(triangle[row], row + 1, vectors[row]);
  }

  /// Does to `rows` what factorizing does, or else undoes it.
  void apply(Matrix<Number> rows, bool undoes) const {
    Units bands = {(rows.rows + kBandRows - 1) / kBandRows, kBandRows * rows.columns};
    forEachUnit(threads, bands, [&](int64_t index) {
      Matrix<Number> band =
          rows.above(std::min((index + 1) * kBandRows, rows.rows)).fromRow(index * kBandRows);
      Number numbers[kBandRows][kMost] = {};
      Matrix<Number> amounts = {&numbers[0][0], band.rows, vectors.rows, kMost};
      subtractProduct(threads, amounts, band, vectors, Product::Adjoint);
      findAmounts(amounts, undoes);
      subtractProduct(threads, band, amounts, vectors);
    });
  }

private:
  static constexpr int64_t kBandRows = 96;

  /// Starts from the negated products of each row with each vector. A reflection sees what earlier ones did.
  void findAmounts(Matrix<Number> amounts, bool undoes) const {
    for (int64_t turn = 0; turn < vectors.rows; ++turn) {
      int64_t step = undoes ? vectors.rows - 1 - turn : turn;
      int64_t firstEarlier = undoes ? step + 1 : 0;
      for (int64_t row = 0; row < amounts.rows; ++row) {
        Number product =
            dot(amounts[row] + firstEarlier, overlaps[step] + firstEarlier, turn) - amounts[row][step];
        amounts[row][step] = product * (undoes ? taus[step] : conjugate(taus[step]));
      }
    }
  }

  ThreadPool &threads;
  Matrix<Number> vectors;
  const Number *taus;
  Number triangle[kMost][kMost];
  /// The negated products of the vectors with each other.
  Number overlaps[kMost][kMost] = {};
};
} // namespace

template <typename Number>
static void factorizeQr(ThreadPool &threads, Matrix<Number> a, Matrix<Number> q, std::span<Number> taus) {
  int64_t steps = std::ssize(taus);
  constexpr int64_t kBlock = Reflections<Number>::kMost;
  // A small matrix is all one block, which needs no products.
  int64_t block = std::max(a.rows, q.rows) <= 2 * kBlock ? 2 * kBlock : kBlock;
  auto reflectLaterRows = [&](Matrix<Number> rows, int64_t first, bool undoes) {
    if (rows.rows > first + block)
      Reflections<Number>(threads, a.above(std::min(first + block, steps)).fromRow(first).fromColumn(first),
                          &taus[first])
          .apply(rows.fromRow(first + block).fromColumn(first), undoes);
  };
  for (int64_t first = 0; first < steps; first += block) {
    for (int64_t step = first; step < std::min(first + block, steps); ++step) {
      taus[step] = makeReflection(a[step] + step, a.columns - step);
      for (int64_t later = step + 1; later < std::min(first + block, a.rows); ++later)
        reflect(a[later] + step, a[step] + step, conjugate(taus[step]), a.columns - step);
    }
    reflectLaterRows(a, first, /*undoes=*/false);
  }
  q.setToIdentity();
  for (int64_t first = (steps + block - 1) / block * block - block; first >= 0; first -= block) {
    reflectLaterRows(q, first, /*undoes=*/true);
    for (int64_t step = std::min(first + block, steps) - 1; step >= first; --step)
      for (int64_t row = step; row < std::min(first + block, q.rows); ++row)
        reflect(q[row] + step, a[step] + step, taus[step], a.columns - step);
  }
}

/// Householder's method, on transposed matrices so that columns are contiguous. Gives the transpose of R,
/// with leftovers above its diagonal, the transposed first columns of Q, and the factors [batch, 1, steps].
SLUICE_OP(qr) {
  return forEachMatrix(call, [&]<typename Number>(Matrix<Number> a, int64_t index) {
    auto taus = Matrix<Number>::get(call.getOutput(2), index);
    factorizeQr(call.getThreads(), a, Matrix<Number>::get(call.getOutput(1), index),
                std::span(taus.data, taus.columns));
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
    auto v = decltype(a)::get(call.getOutput(1), index);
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
