#include "compiler/backend/cpu/Tiles.h"

#include "compiler/backend/cpu/DotProducts.h"
#include "compiler/backend/kernel/Functions.h"
#include "compiler/backend/kernel/Lanes.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace sluice::cpu {

/// Each row and each panel takes one of the 16 general registers.
static constexpr int64_t kMostRows = 8;
static constexpr int64_t kMostVectors = 8;
/// What is assumed for a size that is unknown: a multiple of every tile.
static constexpr int64_t kTypicalSize = 768;
static constexpr int64_t kUnroll = kMostPrefetchParts;

/// In each cycle two multiply-adds and two loads can start, and a sum is ready again after four. Among equals
/// the shape with fewer loads wins; columns count for more, since they come from further away.
static double estimateStepCycles(int64_t height, int64_t width) {
  auto busy = static_cast<double>(std::max({height * width, height + width, int64_t{8}})) / 2;
  return busy + 0.01 * static_cast<double>(height) + 0.012 * static_cast<double>(width);
}

static double estimateCycles(int64_t rows, int64_t vectors, int64_t height, int64_t width) {
  int64_t tiles = llvm::divideCeilSigned(rows, height);
  auto estimateColumn = [&](int64_t columnWidth) {
    return static_cast<double>(rows % tiles) * estimateStepCycles(rows / tiles + 1, columnWidth) +
           static_cast<double>(tiles - rows % tiles) * estimateStepCycles(rows / tiles, columnWidth);
  };
  int64_t wholeTiles = vectors / width;
  return static_cast<double>(wholeTiles) * estimateColumn(width) +
         (vectors % width > 0 ? estimateColumn(vectors % width) : 0);
}

TileShape TileShape::choose(Int rows, Int columns, const Factors &factors, const Target &target) {
  int64_t lanes = std::min(target.getLanes(factors.getSumBytes()), factors.panelWidth);
  int64_t panelVectors = factors.panelWidth / lanes;
  int64_t rowCount = std::max<int64_t>(rows.getKnown().value_or(kTypicalSize), 1);
  int64_t vectors =
      std::max<int64_t>(llvm::divideCeilSigned(columns.getKnown().value_or(kTypicalSize), lanes), 1);
  // Beside the sums, the registers hold a vector for each of the tile's columns, unless only one row needs
  // it.
  auto fits = [&](int64_t height, int64_t width) {
    int64_t sums = height * width;
    if (splitsCodes(target, factors.types) && height > 1)
      return sums + 2 * width + 4 <= target.vectorRegisters;
    // Each row has a register too, and centring needs a constant.
    if (target.multipliesByLane)
      return sums + height + (height > 1 ? width : 2) + 1 < target.vectorRegisters;
    return 4 * sums <= 3 * target.vectorRegisters &&
           (sums + width < target.vectorRegisters || height == 1 || width <= panelVectors);
  };

  TileShape best{lanes};
  double fewest = std::numeric_limits<double>::infinity();
  for (int64_t width = 1; width <= std::min(vectors, kMostVectors); ++width) {
    if (width % panelVectors != 0 && width != vectors)
      continue;
    for (int64_t height = 1; height <= std::min(rowCount, kMostRows) && fits(height, width); ++height) {
      if (double cycles = estimateCycles(rowCount, vectors, height, width); cycles < fewest) {
        fewest = cycles;
        best = {lanes, height, width * lanes, {width}};
      }
    }
  }
  int64_t width = best.widths.front();
  int64_t halfWidth = width >= 4 ? width / 2 : 0;
  int64_t lastWidth = columns.getKnown() ? vectors % width : halfWidth;
  if (lastWidth > 0)
    best.widths.push_back(lastWidth);
  return best;
}

RowTiles::RowTiles(Int firstRow, Int rows, int64_t mostHeight)
    : firstRow(firstRow), mostHeight(mostHeight), count(ceilDiv(rows, mostHeight)), least(rows / count),
      taller(rows % count) {}

SmallVector<int64_t> RowTiles::getHeights() const {
  if (std::optional<int64_t> known = least.getKnown())
    return taller.is(0) ? SmallVector<int64_t>{*known} : SmallVector<int64_t>{*known + 1, *known};
  SmallVector<int64_t> heights = {mostHeight};
  for (int64_t height : {mostHeight - 1, int64_t{4}, int64_t{2}, int64_t{1}})
    if (height > 0 && height < heights.back())
      heights.push_back(height);
  return heights;
}

/// Lane `i` of the result is lane `pick(i)` of `vector`.
static Value pickLanes(Code &code, Value vector, int64_t count, llvm::function_ref<int64_t(int64_t)> pick) {
  return vector::ShuffleOp::create(code, vector, vector, llvm::map_to_vector(llvm::seq(count), pick));
}

/// A column's steps become neighbours, as they are in a row of the left operand.
static Value loadColumns(const Tile &tile, Int step, int64_t firstLane, int64_t lanes) {
  Code &code = tile.code;
  Type element = tile.factors.getRight();
  int64_t together = tile.stepsAtOnce;
  int64_t lanesInPanel = tile.factors.panelWidth * together;
  Value panelRow = code.advance(tile.panels[firstLane / lanesInPanel], element, step * lanesInPanel);
  Value stored =
      code.load(VectorType::get(lanes, element), code.advance(panelRow, element, firstLane % lanesInPanel));
  Value columns = tile.factors.types.areCodes() ? stored : widenRight(code, tile.factors.types, stored);
  if (together == 1)
    return columns;
  return pickLanes(code, columns, lanes,
                   [&](int64_t lane) { return lane % together * tile.factors.panelWidth + lane / together; });
}

static Type getStepType(const Tile &tile) {
  return tile.factors.types.areCodes() ? tile.factors.getSum() : tile.factors.getLeft();
}

/// So many steps of a row. A null one is zeros.
static Value loadSteps(const Tile &tile, Value row, Int offset, int64_t count) {
  Code &code = tile.code;
  Type type = count == 1 ? getStepType(tile) : VectorType::get(count, getStepType(tile));
  Value steps = row ? code.load(type, code.advance(row, tile.factors.getLeft(), offset)) : code.getZero(type);
  return centersCodes(tile.target, tile.factors.types) ? centerCodes(code, steps) : steps;
}

/// `getRow` gives a row's elements for this step, in as many lanes as a sum has.
static Values addStep(const Tile &tile, Int step, ValueRange sums, llvm::function_ref<Value(size_t)> getRow) {
  int64_t lanes = cast<VectorType>(sums.front().getType()).getNumElements();
  Values columns;
  for (int64_t vector = 0; vector < std::ssize(sums) / std::ssize(tile.rows); ++vector)
    columns.push_back(loadColumns(tile, step, vector * lanes, lanes));
  Values updated;
  for (size_t row = 0; row < tile.rows.size(); ++row) {
    Value elements = getRow(row);
    for (Value column : columns)
      updated.push_back(
          addDotProducts(tile.code, tile.target, tile.factors.types, elements, column, sums[updated.size()]));
  }
  return updated;
}

/// Adds `count` steps, whose elements lie `stride` apart in each row. Where a multiply-add can take one lane,
/// a single load serves a vector's worth of steps.
static Values addSteps(const Tile &tile, Int leftOffset, Int stride, Int firstStep, int64_t count,
                       Values sums) {
  Code &code = tile.code;
  int64_t lanes = cast<VectorType>(sums.front().getType()).getNumElements();
  bool goesByLane = tile.target.multipliesByLane && tile.stepsAtOnce == 1 &&
                    stride.is(tile.factors.getStepLength()) && !splitsCodes(tile.target, tile.factors.types);
  int64_t next = 0;
  for (; goesByLane && lanes > 1 && next + lanes <= count; next += lanes) {
    auto runs = llvm::map_to_vector(
        tile.rows, [&](Value row) { return loadSteps(tile, row, leftOffset + next * stride, lanes); });
    for (int64_t lane = 0; lane < lanes; ++lane)
      sums = addStep(tile, firstStep + next + lane, sums, [&](size_t row) {
        return pickLanes(code, runs[row], lanes, [&](int64_t) { return lane; });
      });
  }
  for (; next < count; ++next)
    sums = addStep(tile, firstStep + next, sums, [&](size_t row) {
      Value steps = loadSteps(tile, tile.rows[row], leftOffset + next * stride, tile.stepsAtOnce);
      if (tile.stepsAtOnce == 1)
        return LaneMath(code, {lanes}).spread(steps);
      return pickLanes(code, steps, lanes, [&](int64_t lane) { return lane % tile.stepsAtOnce; });
    });
  return sums;
}

/// Steps that are taken at once count as unrolled. With more, LLVM runs out of registers.
static int64_t getUnroll(const Tile &tile) { return kUnroll / tile.stepsAtOnce; }

static void prefetchForUnrolled(const Tile &tile, Int step) {
  Code &code = tile.code;
  int64_t stepBytes =
      tile.factors.panelWidth * tile.stepsAtOnce * tile.factors.getRightBytes() / tile.prefetchParts;
  for (Value upcoming : tile.upcoming)
    for (int64_t offset = 0; offset < getUnroll(tile) * stepBytes; offset += kLineBytes)
      code.prefetch(code.advance(upcoming, code.getI8Type(), step * stepBytes + offset));
}

/// `step` counts the iterations of the loops outside `loops`.
static Values addLoops(const Tile &tile, ArrayRef<DepthLoop> loops, Int leftOffset, Int step, LongSum &whole,
                       ValueRange sums) {
  Code &code = tile.code;
  auto [trips, stride] = loops.front();
  Int firstStep = step * trips;
  if (loops.size() > 1)
    return code.forCarrying(0, trips, 1, sums, [&](Int index, ValueRange carried) {
      return addLoops(tile, loops.drop_front(), leftOffset + index * stride, firstStep + index, whole,
                      carried);
    });

  auto add = [&](Int first, int64_t count, ValueRange carried) {
    return addSteps(tile, leftOffset + first * stride, stride, firstStep + first, count, carried);
  };
  int64_t unroll = getUnroll(tile);
  return whole.add(trips, sums, [&](Int begin, Int end, ValueRange before) {
    Int unrolledEnd = end - end % unroll;
    Values updated = code.forCarrying(begin, unrolledEnd, unroll, before, [&](Int index, ValueRange carried) {
      prefetchForUnrolled(tile, firstStep + index);
      return add(index, unroll, carried);
    });
    if (std::optional<int64_t> known = end.getKnown())
      return add(unrolledEnd, *known % unroll, updated);
    return code.forCarrying(unrolledEnd, end, 1, updated,
                            [&](Int index, ValueRange carried) { return add(index, 1, carried); });
  });
}

Values Tile::addProducts(ArrayRef<DepthLoop> loops, LongSum &whole, ValueRange sums) const {
  SmallVector<DepthLoop> grouped(loops);
  grouped.back() = {loops.back().trips / stepsAtOnce, loops.back().stride * stepsAtOnce};
  return addLoops(*this, grouped, 0, 0, whole, sums);
}

} // namespace sluice::cpu
