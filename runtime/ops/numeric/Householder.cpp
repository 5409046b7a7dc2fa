#include "runtime/ops/numeric/Householder.h"

namespace sluice::runtime {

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

template <typename Number>
Number makeReflection(Number *row, int64_t length) {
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
void reflectRows(ThreadPool &threads, Matrix<Number> rows, const Number *vector, Number tau) {
  forEachRow(threads, rows, [&](int64_t index) SLUICE_INLINE {
    Number *row = rows[index];
    Number amount = tau * (row[0] + dot(row + 1, vector + 1, rows.columns - 1));
    row[0] = row[0] - amount;
    subtractMultiple(row + 1, amount, vector + 1, rows.columns - 1);
  });
}

template <typename Number>
void reflectAcrossRows(ThreadPool &threads, Matrix<Number> rows, const Number *vector, Number tau) {
  forEachStrip(threads, rows, rows.rows, [&](Matrix<Number> strip) SLUICE_INLINE {
    Number sums[kStripColumns];
    std::copy_n(strip[0], strip.columns, sums);
    for (int64_t row = 1; row < strip.rows; ++row)
      subtractMultiple(sums, -vector[row], strip[row], strip.columns);
    for (int64_t row = strip.rows - 1; row >= 0; --row)
      subtractMultiple(strip[row], row == 0 ? tau : tau * conjugate(vector[row]), sums, strip.columns);
  });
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

/// A small matrix is all one block, which needs no products.
template <typename Number>
static int64_t countStepsInBlock(Matrix<Number> rows) {
  constexpr int64_t kBlock = Reflections<Number>::kMost;
  return rows.rows <= 2 * kBlock ? 2 * kBlock : kBlock;
}

template <typename Number>
void multiplyReflections(ThreadPool &threads, Matrix<Number> vectors, const Number *taus, Matrix<Number> q) {
  int64_t block = countStepsInBlock(q);
  q.setToIdentity();
  for (int64_t first = (vectors.rows + block - 1) / block * block - block; first >= 0; first -= block) {
    int64_t end = std::min(first + block, vectors.rows);
    if (q.rows > first + block)
      Reflections<Number>(threads, vectors.above(end).fromRow(first).fromColumn(first), taus + first)
          .apply(q.fromRow(first + block).fromColumn(first), /*undoes=*/true);
    Matrix<Number> own = q.above(std::min(first + block, q.rows));
    for (int64_t step = end - 1; step >= first; --step)
      reflectRows(threads, own.fromRow(step).fromColumn(step), vectors[step] + step, taus[step]);
  }
}

template <typename Number>
static void triangularize(ThreadPool &threads, Matrix<Number> a, Number *taus, int64_t steps) {
  int64_t block = countStepsInBlock(a);
  for (int64_t first = 0; first < steps; first += block) {
    int64_t end = std::min(first + block, steps);
    Matrix<Number> own = a.above(std::min(first + block, a.rows));
    for (int64_t step = first; step < end; ++step) {
      taus[step] = makeReflection(a[step] + step, a.columns - step);
      reflectRows(threads, own.fromRow(step + 1).fromColumn(step), a[step] + step, conjugate(taus[step]));
    }
    if (a.rows > first + block)
      Reflections<Number>(threads, a.above(end).fromRow(first).fromColumn(first), taus + first)
          .apply(a.fromRow(first + block).fromColumn(first), /*undoes=*/false);
  }
}

template double makeReflection(double *, int64_t);
template Complex makeReflection(Complex *, int64_t);
template void reflectRows(ThreadPool &, Matrix<double>, const double *, double);
template void reflectRows(ThreadPool &, Matrix<Complex>, const Complex *, Complex);
template void reflectAcrossRows(ThreadPool &, Matrix<double>, const double *, double);
template void reflectAcrossRows(ThreadPool &, Matrix<Complex>, const Complex *, Complex);
template void multiplyReflections(ThreadPool &, Matrix<double>, const double *, Matrix<double>);
template void multiplyReflections(ThreadPool &, Matrix<Complex>, const Complex *, Matrix<Complex>);

} // namespace sluice::runtime

using namespace sluice::runtime;

/// Takes the transpose of A. Gives that of R, with leftovers above its diagonal, the transposed first columns
/// of Q, which may be none, and the factors [batch, 1, steps].
SLUICE_OP(qr) {
  return forEachMatrix(call, [&]<typename Number>(Matrix<Number> a, int64_t index) {
    auto q = Matrix<Number>::get(call.getOutput(1), index);
    auto taus = Matrix<Number>::get(call.getOutput(2), index);
    triangularize(call.getThreads(), a, taus.data, taus.columns);
    if (q.rows > 0)
      multiplyReflections(call.getThreads(), a.above(taus.columns), taus.data, q);
  });
}
