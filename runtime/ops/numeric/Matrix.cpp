// A complex product is a real one: the left operand and the target are read as they lie, with twice the
// columns, and each number x + iy of the right one is packed as the block [x, y; -y, x].
#include "runtime/ops/numeric/Matrix.h"

#include "runtime/platform/Vectors.h"

namespace sluice::runtime {

static constexpr int64_t kTileRows = 6;
/// A panel of the right operand stays in the first-level cache while the rows of a unit go past it.
static constexpr int64_t kPanelColumns = 32;
static constexpr int64_t kPanelDepth = 96;
static constexpr int64_t kUnitRows = 40 * kTileRows;

using Panel = double[kPanelDepth][kPanelColumns];

static void packNumber(Panel &panel, int64_t step, int64_t column, double x) { panel[step][column] = x; }

static void packNumber(Panel &panel, int64_t step, int64_t column, Complex z) {
  panel[2 * step][2 * column] = panel[2 * step + 1][2 * column + 1] = z.real;
  panel[2 * step][2 * column + 1] = z.imaginary;
  panel[2 * step + 1][2 * column] = -z.imaginary;
}

template <typename Number>
static void pack(Panel &panel, Matrix<Number> block, bool isAdjoint) {
  int64_t steps = isAdjoint ? block.columns : block.rows;
  int64_t columns = isAdjoint ? block.rows : block.columns;
  if (columns * kParts<Number> < kPanelColumns)
    std::fill_n(&panel[0][0], steps * kParts<Number> * kPanelColumns, 0);
  for (int64_t row = 0; row < block.rows; ++row) {
    const Number *numbers = block[row];
    if (isAdjoint)
      for (int64_t step = 0; step < steps; ++step)
        packNumber(panel, step, row, conjugate(numbers[step]));
    else
      for (int64_t column = 0; column < columns; ++column)
        packNumber(panel, row, column, numbers[column]);
  }
}

/// Takes the top left corner of `target`. A tile that is taller than that repeats the last row.
template <int64_t lanes, int64_t vectors>
SLUICE_INLINE inline void subtractTile(Matrix<double> target, Matrix<double> left, const double *panel) {
  const double *rows[kTileRows];
#pragma unroll
  for (int64_t row = 0; row < kTileRows; ++row)
    rows[row] = left[std::min(row, target.rows - 1)];
  Doubles<lanes> sums[kTileRows][vectors] = {};
  for (int64_t step = 0; step < left.columns; ++step) {
    const auto *columns = reinterpret_cast<const Doubles<lanes> *>(panel + step * kPanelColumns);
#pragma unroll
    for (int64_t row = 0; row < kTileRows; ++row)
#pragma unroll
      for (int64_t vector = 0; vector < vectors; ++vector)
        sums[row][vector] += rows[row][step] * columns[vector];
  }
#pragma unroll
  for (int64_t row = 0; row < kTileRows; ++row) {
#pragma unroll
    for (int64_t vector = 0; vector < vectors; ++vector) {
      int64_t count = row < target.rows ? target.columns - vector * lanes : 0;
      Doubles<lanes> sum = sums[row][vector];
      if (count >= lanes) {
        Doubles<lanes> numbers;
        std::memcpy(&numbers, target[row] + vector * lanes, sizeof numbers);
        numbers -= sum;
        std::memcpy(target[row] + vector * lanes, &numbers, sizeof numbers);
      } else {
#pragma nounroll
        for (int64_t lane = 0; lane < count; ++lane)
          target[row][vector * lanes + lane] -= sum[lane];
      }
    }
  }
}

static void subtractPanel(Matrix<double> target, Matrix<double> left, const Panel &panel) {
  withVectors([=, &panel](auto lanes) SLUICE_INLINE {
    // Only AVX-512 has the registers for 24 sums.
    constexpr int64_t kVectors = lanes == 8 ? 4 : 2;
    for (int64_t row = 0; row < target.rows; row += kTileRows) {
      int64_t column = 0;
      for (; column + (kVectors - 1) * lanes < target.columns; column += kVectors * lanes)
        subtractTile<lanes, kVectors>(target.fromRow(row).fromColumn(column), left.fromRow(row),
                                      &panel[0][column]);
      for (; column < target.columns; column += lanes)
        subtractTile<lanes, 1>(target.fromRow(row).fromColumn(column), left.fromRow(row), &panel[0][column]);
    }
  });
}

template <typename Number>
void subtractProduct(ThreadPool &threads, Matrix<Number> target, Matrix<Number> left, Matrix<Number> right,
                     Product kind) {
  constexpr int64_t kColumns = kPanelColumns / kParts<Number>;
  constexpr int64_t kDepth = kPanelDepth / kParts<Number>;
  int64_t bands = (target.rows + kUnitRows - 1) / kUnitRows;
  int64_t panels = (target.columns + kColumns - 1) / kColumns;
  if (bands == 0)
    return;
  int64_t bandRows = (target.rows + bands * kTileRows - 1) / (bands * kTileRows) * kTileRows;
  Units units = {bands * panels, bandRows * left.columns * kParts<Number> * kPanelColumns / 16};
  forEachUnit(threads, units, [&](int64_t unit) {
    int64_t column = unit % panels * kColumns;
    int64_t columns = std::min(target.columns - column, kColumns);
    int64_t top = std::max(unit / panels * bandRows, kind == Product::LowerOfAdjoint ? column : 0);
    int64_t bottom = std::min((unit / panels + 1) * bandRows, target.rows);
    alignas(kAlignment) Panel panel;
    for (int64_t step = 0; top < bottom && step < left.columns; step += kDepth) {
      int64_t steps = std::min(left.columns - step, kDepth);
      if (kind == Product::Plain)
        pack(panel, right.fromRow(step).above(steps).fromColumn(column).leftOf(columns), /*isAdjoint=*/false);
      else
        pack(panel, right.fromRow(column).above(columns).fromColumn(step).leftOf(steps), /*isAdjoint=*/true);
      subtractPanel(asReals(target.above(bottom).fromRow(top).fromColumn(column).leftOf(columns)),
                    asReals(left.fromRow(top).fromColumn(step).leftOf(steps)), panel);
    }
  });
}

template void subtractProduct(ThreadPool &, Matrix<double>, Matrix<double>, Matrix<double>, Product);
template void subtractProduct(ThreadPool &, Matrix<Complex>, Matrix<Complex>, Matrix<Complex>, Product);

} // namespace sluice::runtime
