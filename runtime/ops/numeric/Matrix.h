// Row-major matrices of doubles or complex numbers, and the product that blocked algorithms spend their time
// in.
#pragma once

#include "runtime/ops/Parallel.h"
#include "runtime/ops/numeric/ComplexNumber.h"

#include <algorithm>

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

/// The sum of `a[i] * conjugate(b[i])`.
template <typename Number>
Number dot(const Number *a, const Number *b, int64_t length) {
  Number sum = 0;
  for (int64_t index = 0; index < length; ++index)
    sum = sum + a[index] * conjugate(b[index]);
  return sum;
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
