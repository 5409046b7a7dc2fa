// Row-major matrices of doubles or complex numbers, and the product that blocked algorithms spend their time
// in.
#pragma once

#include "runtime/ops/Parallel.h"
#include "runtime/ops/numeric/ComplexNumber.h"
#include "runtime/platform/Vectors.h"

#include <algorithm>
#include <cstring>

namespace sluice::runtime {

template <typename Number>
struct Matrix {
  /// Item `index` of a tensor [batch, rows, columns].
  static Matrix get(const sluice_view &view, int64_t index) {
    int64_t rows = view.shape[1];
    int64_t columns = view.shape[2];
    return {static_cast<Number *>(view.data) + index * rows * columns, rows, columns, columns};
  }

  Number *operator[](int64_t row) const { return data + row * stride; }

  Matrix above(int64_t row) const { return {data, row, columns, stride}; }
  Matrix fromRow(int64_t row) const { return {(*this)[row], rows - row, columns, stride}; }
  Matrix leftOf(int64_t column) const { return {data, rows, column, stride}; }
  Matrix fromColumn(int64_t column) const { return {data + column, rows, columns - column, stride}; }

  void swapRows(int64_t first, int64_t second) const {
    if (first != second)
      std::swap_ranges((*this)[first], (*this)[first] + columns, (*this)[second]);
  }

  void setToIdentity() const {
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = 0; column < columns; ++column)
        (*this)[row][column] = row == column ? 1 : 0;
  }

  Number *data;
  int64_t rows;
  int64_t columns;
  int64_t stride;
};

template <typename Number>
inline constexpr int64_t kParts = std::is_same_v<Number, Complex> ? 2 : 1;

template <typename Number>
Matrix<double> asReals(Matrix<Number> matrix) {
  return {reinterpret_cast<double *>(matrix.data), matrix.rows, matrix.columns * kParts<Number>,
          matrix.stride * kParts<Number>};
}

/// The sum of `a[i] * conjugate(b[i])`.
template <typename Number>
SLUICE_INLINE inline Number dot(const Number *a, const Number *b, int64_t length) {
  Number sum = 0;
  int64_t index = 0;
  if constexpr (std::is_same_v<Number, double>) {
    // The same lanes on every processor, for the same bits.
    constexpr int64_t kLanes = 16;
    Doubles<kLanes> sums = 0;
    for (; index + kLanes <= length; index += kLanes) {
      Doubles<kLanes> x;
      Doubles<kLanes> y;
      std::memcpy(&x, a + index, sizeof x);
      std::memcpy(&y, b + index, sizeof y);
      sums += x * y;
    }
    Doubles<kLanes / 2> half = sums.lo + sums.hi;
    Doubles<kLanes / 4> quarter = half.lo + half.hi;
    sum = (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
  }
  for (; index < length; ++index)
    sum = sum + a[index] * conjugate(b[index]);
  return sum;
}

template <typename Number>
SLUICE_INLINE inline void subtractMultiple(Number *__restrict target, Number factor, const Number *source,
                                           int64_t length) {
  for (int64_t index = 0; index < length; ++index)
    target[index] = target[index] - factor * source[index];
}

/// Shares the rows among threads, for a `SLUICE_INLINE` body that makes a pass or two over its own.
template <typename Number>
void forEachRow(ThreadPool &threads, Matrix<Number> matrix, const auto &body) {
  constexpr int64_t kRows = 16;
  forEachUnit(threads, {(matrix.rows + kRows - 1) / kRows, kRows * matrix.columns / 2}, [&](int64_t unit) {
    withVectors([&](auto) SLUICE_INLINE {
      for (int64_t row = unit * kRows; row < std::min((unit + 1) * kRows, matrix.rows); ++row)
        body(row);
    });
  });
}

inline constexpr int64_t kStripColumns = 128;

/// The same for strips of columns. The body goes over `visits` rows of its strip.
template <typename Number>
void forEachStrip(ThreadPool &threads, Matrix<Number> matrix, int64_t visits, const auto &body) {
  Units strips = {(matrix.columns + kStripColumns - 1) / kStripColumns, visits * kStripColumns / 2};
  forEachUnit(threads, strips, [&](int64_t unit) {
    Matrix<Number> rest = matrix.fromColumn(unit * kStripColumns);
    withVectors([&](auto) SLUICE_INLINE { body(rest.leftOf(std::min(rest.columns, kStripColumns))); });
  });
}

enum class Product : uint8_t {
  Plain,
  /// With the adjoint of the right operand.
  Adjoint,
  /// The same, where only the lower triangle of the result matters.
  LowerOfAdjoint,
};

/// `target -= left * right`. The bits depend neither on the threads nor on the processor.
template <typename Number>
void subtractProduct(ThreadPool &threads, Matrix<Number> target, Matrix<Number> left, Matrix<Number> right,
                     Product kind = Product::Plain);

/// Copies input 0 to output 0, and calls `visit` with each of its matrices and that one's index.
bool forEachMatrix(Call &call, const auto &visit) {
  // A batch of empty matrices may be huge.
  bool hasResults = false;
  for (int64_t index = 0; index < call.getOutputCount(); ++index) {
    const sluice_view &output = call.getOutput(index);
    hasResults |= countBytes(output.dtype, output.shape, output.rank) > 0;
  }
  if (!hasResults)
    return true;
  const sluice_view &work = call.getOutput(0);
  auto copyAndVisit = [&]<typename Number>(Matrix<Number> matrix, int64_t index) {
    std::copy_n(Matrix<Number>::get(call.getInput(0), index).data, matrix.rows * matrix.columns, matrix.data);
    visit(matrix, index);
  };
  int64_t side = std::min<int64_t>(work.shape[1], SLUICE_CYCLES_WORTH_A_THREAD);
  int64_t cycles = side * side * std::min<int64_t>(work.shape[2], SLUICE_CYCLES_WORTH_A_THREAD);
  forEachUnit(call.getThreads(), {work.shape[0], cycles}, [&](int64_t index) {
    if (work.dtype == SLUICE_FLOAT64)
      copyAndVisit(Matrix<double>::get(work, index), index);
    else
      copyAndVisit(Matrix<Complex>::get(work, index), index);
  });
  return true;
}

} // namespace sluice::runtime
