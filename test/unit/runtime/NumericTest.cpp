#include "runtime/ops/numeric/FourierPasses.h"
#include "runtime/ops/numeric/Matrix.h"

#include <gtest/gtest.h>
#include <numeric>

using namespace sluice::runtime;

TEST(Fourier, KnowsWhichLengthsItsPassesTake) {
  for (int length : {1, 2, 400, 1024, 7 * 11 * 13})
    EXPECT_TRUE(hasOnlySmallFactors(length)) << length;
  for (int length : {17, 34, 401})
    EXPECT_FALSE(hasOnlySmallFactors(length)) << length;
}

TEST(ComplexLanes, HoldARowInEachLaneAndGiveBackOnlyThoseRows) {
  constexpr int64_t kRows = 5;
  constexpr int64_t kLength = 22;
  std::vector<float> rows(kRows * kLength);
  std::iota(rows.begin(), rows.end(), 0);
  ComplexLanes lanes[kLength / 2];
  readRows<float>({rows.data(), kRows, kLength}, lanes);
  for (int64_t row = 0; row < kRows; ++row) {
    for (int64_t index = 0; index < kLength / 2; ++index) {
      ASSERT_EQ(double{lanes[index].real[row]}, rows[row * kLength + 2 * index]);
      ASSERT_EQ(double{lanes[index].imaginary[row]}, rows[row * kLength + 2 * index + 1]);
    }
  }

  std::vector<float> back(kSignalLanes * kLength, -1);
  writeRows<float>(lanes, {back.data(), kRows, kLength});
  rows.resize(back.size(), -1);
  EXPECT_EQ(back, rows);
}

namespace {
/// Small whole numbers, whose sums are exact in any order. Each row has a gap behind it.
template <typename Number>
struct WholeMatrix {
  WholeMatrix(int64_t rows, int64_t columns)
      : numbers(rows * (columns + 1)), matrix{numbers.data(), rows, columns, columns + 1} {
    auto *parts = reinterpret_cast<double *>(numbers.data());
    for (size_t index = 0; index < numbers.size() * sizeof(Number) / sizeof(double); ++index)
      parts[index] = static_cast<double>(index * index % 13) - 6;
  }

  std::vector<Number> numbers;
  Matrix<Number> matrix;
};
} // namespace

template <typename Number>
static void checkProduct(int64_t rows, int64_t depth, int64_t columns, Product kind) {
  Allocator allocator;
  ThreadPool threads(2, allocator);
  bool isAdjoint = kind != Product::Plain;
  WholeMatrix<Number> left(rows, depth);
  WholeMatrix<Number> right(isAdjoint ? columns : depth, isAdjoint ? depth : columns);
  WholeMatrix<Number> before(rows, columns);
  WholeMatrix<Number> target(rows, columns);
  subtractProduct(threads, target.matrix, left.matrix, right.matrix, kind);
  for (int64_t row = 0; row < rows; ++row) {
    ASSERT_EQ(getMagnitude(target.matrix[row][columns] - before.matrix[row][columns]), 0);
    for (int64_t column = 0; column < (kind == Product::LowerOfAdjoint ? row + 1 : columns); ++column) {
      Number expected = before.matrix[row][column];
      for (int64_t step = 0; step < depth; ++step)
        expected = expected - left.matrix[row][step] * (isAdjoint ? conjugate(right.matrix[column][step])
                                                                  : right.matrix[step][column]);
      ASSERT_EQ(getMagnitude(target.matrix[row][column] - expected), 0) << row << ", " << column;
    }
  }
}

TEST(Matrix, SubtractsProductsOfAnyShape) {
  for (auto [rows, depth, columns] : {std::tuple(1, 1, 1), {7, 100, 9}, {13, 5, 61}, {250, 97, 33}}) {
    for (Product kind : {Product::Plain, Product::Adjoint, Product::LowerOfAdjoint}) {
      int64_t width = kind == Product::LowerOfAdjoint ? rows : columns;
      checkProduct<double>(rows, depth, width, kind);
      checkProduct<Complex>(rows, depth, width, kind);
    }
  }
}
