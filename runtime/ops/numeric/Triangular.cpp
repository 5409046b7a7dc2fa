// Triangular factors of a batch of float64 or complex128 matrices, and solutions with them. Each algorithm
// halves its matrix until it is small, so that nearly all its work is in `subtractProduct`. Each op works in
// its first output.
#include "runtime/ops/numeric/Matrix.h"
#include "runtime/platform/Vectors.h"

#include <limits>
#include <numeric>

using namespace sluice::runtime;

/// Up to this side, plain loops do the work.
static constexpr int64_t kSmallSide = 32;
/// Elimination walks down columns, which is slow, so it takes fewer at a time.
static constexpr int64_t kSmallPanel = 8;
/// Substitution takes so many right-hand sides together.
static constexpr int64_t kStripWidth = 32;

/// The first half is a multiple of `small`, so that products have whole panels.
static int64_t halve(int64_t side, int64_t small) { return (side / 2 + small - 1) / small * small; }

namespace {
enum class Diagonal : uint8_t { Stored, Ones };

/// A few right-hand sides of a small system, in the cache and of a constant width.
template <typename Number>
struct Strip {
  void substitute(Matrix<Number> lower, Diagonal diagonal) {
    withVectors([&](auto) SLUICE_INLINE {
      for (int64_t row = 0; row < lower.rows; ++row) {
        Number line[kStripWidth];
        std::memcpy(line, numbers[row], sizeof line);
        for (int64_t earlier = 0; earlier < row; ++earlier)
#pragma unroll
          for (int64_t column = 0; column < kStripWidth; ++column)
            line[column] = line[column] - lower[row][earlier] * numbers[earlier][column];
        std::memcpy(numbers[row], line, sizeof line);
        if (Number pivot = lower[row][row]; diagonal == Diagonal::Stored)
          for (Number &number : numbers[row])
            number = number / pivot;
      }
    });
  }

  alignas(kAlignment) Number numbers[kSmallSide][kStripWidth] = {};
};
} // namespace

static void forEachStrip(ThreadPool &threads, int64_t side, int64_t systems, const auto &visit) {
  Units strips = {(systems + kStripWidth - 1) / kStripWidth, side * (side + 2 * kStripWidth)};
  forEachUnit(threads, strips, [&](int64_t strip) {
    visit(strip * kStripWidth, std::min(systems - strip * kStripWidth, kStripWidth));
  });
}

template <typename Number>
static void substituteInPlace(Matrix<Number> lower, Matrix<Number> x, Diagonal diagonal) {
  for (int64_t row = 0; row < x.rows; ++row) {
    for (int64_t column = 0; column < x.columns; ++column) {
      Number rest = x[row][column];
      for (int64_t earlier = 0; earlier < row; ++earlier)
        rest = rest - lower[row][earlier] * x[earlier][column];
      x[row][column] = diagonal == Diagonal::Stored ? rest / lower[row][row] : rest;
    }
  }
}

/// Replaces `x` by the inverse of `lower` times `x`.
template <typename Number>
static void solveFromLeft(ThreadPool &threads, Matrix<Number> lower, Matrix<Number> x, Diagonal diagonal) {
  if (x.rows > kSmallSide) {
    int64_t half = halve(x.rows, kSmallSide);
    solveFromLeft(threads, lower.above(half).leftOf(half), x.above(half), diagonal);
    subtractProduct(threads, x.fromRow(half), lower.fromRow(half).leftOf(half), x.above(half));
    solveFromLeft(threads, lower.fromRow(half).fromColumn(half), x.fromRow(half), diagonal);
    return;
  }
  forEachStrip(threads, x.rows, x.columns, [&](int64_t first, int64_t count) {
    // Both ways give the same bits.
    if (count < kStripWidth / 4)
      return substituteInPlace(lower, x.fromColumn(first).leftOf(count), diagonal);
    Strip<Number> strip;
    for (int64_t row = 0; row < x.rows; ++row)
      std::copy_n(x[row] + first, count, strip.numbers[row]);
    strip.substitute(lower, diagonal);
    for (int64_t row = 0; row < x.rows; ++row)
      std::copy_n(strip.numbers[row], count, x[row] + first);
  });
}

/// Replaces `x` by `x` times the inverse of the adjoint of `lower`.
template <typename Number>
static void solveFromRight(ThreadPool &threads, Matrix<Number> lower, Matrix<Number> x) {
  if (x.columns > kSmallSide) {
    int64_t half = halve(x.columns, kSmallSide);
    solveFromRight(threads, lower.above(half).leftOf(half), x.leftOf(half));
    subtractProduct(threads, x.fromColumn(half), x.leftOf(half), lower.fromRow(half).leftOf(half),
                    Product::Adjoint);
    solveFromRight(threads, lower.fromRow(half).fromColumn(half), x.fromColumn(half));
    return;
  }
  forEachStrip(threads, x.columns, x.rows, [&](int64_t first, int64_t count) {
    Strip<Number> strip;
    for (int64_t row = 0; row < count; ++row)
      for (int64_t column = 0; column < x.columns; ++column)
        strip.numbers[column][row] = conjugate(x[first + row][column]);
    strip.substitute(lower, Diagonal::Stored);
    for (int64_t row = 0; row < count; ++row)
      for (int64_t column = 0; column < x.columns; ++column)
        x[first + row][column] = conjugate(strip.numbers[column][row]);
  });
}

template <typename Number>
static void factorizeCholesky(ThreadPool &threads, Matrix<Number> a) {
  if (a.rows > kSmallSide) {
    int64_t half = halve(a.rows, kSmallSide);
    Matrix<Number> corner = a.above(half).leftOf(half);
    Matrix<Number> below = a.fromRow(half).leftOf(half);
    Matrix<Number> rest = a.fromRow(half).fromColumn(half);
    factorizeCholesky(threads, corner);
    solveFromRight(threads, corner, below);
    subtractProduct(threads, rest, below, below, Product::LowerOfAdjoint);
    factorizeCholesky(threads, rest);
    return;
  }
  // The elements of a column do not wait for each other, as those of a row would.
  for (int64_t column = 0; column < a.columns; ++column) {
    double square = getReal(a[column][column] - dot(a[column], a[column], column));
    double pivot = square > 0 ? std::sqrt(square) : std::numeric_limits<double>::quiet_NaN();
    a[column][column] = pivot;
    for (int64_t row = column + 1; row < a.rows; ++row)
      a[row][column] = (a[row][column] - dot(a[row], a[column], column)) / pivot;
  }
}

namespace {
/// Gaussian elimination with partial pivoting.
template <typename Number>
struct Elimination {
  /// Factorizes the columns from `begin` up to `end`. Of the others, it only exchanges rows.
  void run(int64_t begin, int64_t end) {
    if (end - begin <= kSmallPanel || a.rows <= kSmallSide) {
      for (int64_t step = begin; step < end; ++step)
        eliminate(step, end);
      return;
    }
    int64_t middle = begin + halve(end - begin, kSmallPanel);
    run(begin, middle);
    Matrix<Number> left = a.leftOf(middle).fromColumn(begin);
    Matrix<Number> right = a.leftOf(end).fromColumn(middle);
    Matrix<Number> upper = right.above(middle).fromRow(begin);
    solveFromLeft(threads, left.above(middle).fromRow(begin), upper, Diagonal::Ones);
    subtractProduct(threads, right.fromRow(middle), left.fromRow(middle), upper);
    run(middle, end);
  }

  void eliminate(int64_t step, int64_t end) {
    int64_t pivot = step;
    double largest = getMagnitude(a[step][step]);
    for (int64_t row = step + 1; row < a.rows; ++row) {
      if (double magnitude = getMagnitude(a[row][step]); magnitude > largest) {
        pivot = row;
        largest = magnitude;
      }
    }
    exchanges += pivot == step ? 0 : 1;
    a.swapRows(step, pivot);
    std::swap(order[step], order[pivot]);
    for (int64_t row = step + 1; row < a.rows && largest != 0; ++row) {
      Number factor = a[row][step] = a[row][step] / a[step][step];
      for (int64_t column = step + 1; column < end; ++column)
        a[row][column] = a[row][column] - factor * a[step][column];
    }
  }

  ThreadPool &threads;
  Matrix<Number> a;
  int64_t *order;
  int64_t exchanges = 0;
};
} // namespace

/// Only the lower triangle counts, in the input and in the output. Where the matrix is not positive definite,
/// a NaN is on the diagonal.
SLUICE_OP(cholesky) {
  return forEachMatrix(call, [&](auto a, int64_t) { factorizeCholesky(call.getThreads(), a); });
}

/// Gives L and U in one matrix, the i64 rows of the input that they make, and the i64 number of exchanges.
SLUICE_OP(lu) {
  return forEachMatrix(call, [&]<typename Number>(Matrix<Number> a, int64_t index) {
    int64_t *order = call.output<int64_t>(1).data() + index * a.rows;
    std::iota(order, order + a.rows, 0);
    Elimination<Number> elimination{call.getThreads(), a, order};
    elimination.run(0, a.columns);
    call.output<int64_t>(2)[index] = elimination.exchanges;
  });
}

/// Takes right-hand sides, then matrices of which it reads the lower triangle.
SLUICE_OP(solve_lower) {
  return forEachMatrix(call, [&](auto x, int64_t index) {
    solveFromLeft(call.getThreads(), decltype(x)::get(call.getInput(1), index), x, Diagonal::Stored);
  });
}
