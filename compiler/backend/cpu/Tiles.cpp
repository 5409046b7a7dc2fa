#include "compiler/backend/cpu/Tiles.h"

#include "compiler/backend/kernel/Functions.h"
#include "compiler/backend/kernel/Lanes.h"

using namespace mlir;
using sluice::prim::kPanelWidth;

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

TileShape TileShape::choose(Int rows, Int columns, const Target &target) {
  int64_t lanes = target.getLanes(sizeof(float));
  int64_t panelVectors = kPanelWidth / lanes;
  int64_t rowCount = std::max<int64_t>(rows.getKnown().value_or(kTypicalSize), 1);
  int64_t vectors =
      std::max<int64_t>(llvm::divideCeilSigned(columns.getKnown().value_or(kTypicalSize), lanes), 1);
  // Beside the sums, the registers hold a vector for each of the tile's columns, unless only one row needs
  // it.
  auto fits = [&](int64_t height, int64_t width) {
    int64_t sums = height * width;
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

static Values addStep(const Tile &tile, Int leftOffset, Int step, ValueRange sums) {
  Code &code = tile.code;
  auto type = cast<VectorType>(sums.front().getType());
  Type real = type.getElementType();
  int64_t lanes = type.getNumElements();
  Values columns;
  for (int64_t column = 0; column < std::ssize(sums) / std::ssize(tile.rows) * lanes; column += lanes) {
    Value panelRow = code.advance(tile.panels[column / kPanelWidth], real, step * kPanelWidth);
    columns.push_back(code.load(type, code.advance(panelRow, real, column % kPanelWidth)));
  }
  Values updated;
  for (Value row : tile.rows) {
    Value element = LaneMath(code, {lanes}).spread(code.load(real, code.advance(row, real, leftOffset)));
    for (Value column : columns) {
      Value sum = sums[updated.size()];
      updated.push_back(tile.hasPairs
                            ? multiplyAddPairs(code, element, column, sum, tile.target.multipliesPairs())
                            : multiplyAdd(code, element, column, sum));
    }
  }
  return updated;
}

/// A step reads one cache line of each panel.
static void prefetchForUnrolled(const Tile &tile, Int step) {
  Code &code = tile.code;
  for (Value upcoming : tile.upcoming) {
    for (int64_t line = 0; line < kUnroll / tile.prefetchParts; ++line) {
      Int offset = step * (kPanelWidth / tile.prefetchParts) + line * kPanelWidth;
      code.prefetch(code.advance(upcoming, code.getF32Type(), offset));
    }
  }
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

  auto addSteps = [&](Int first, int64_t count, ValueRange carried) {
    Values updated(carried);
    for (int64_t next = 0; next < count; ++next)
      updated = addStep(tile, leftOffset + (first + next) * stride, firstStep + first + next, updated);
    return updated;
  };
  return whole.add(trips, sums, [&](Int begin, Int end, ValueRange before) {
    Int unrolledEnd = end - end % kUnroll;
    Values updated =
        code.forCarrying(begin, unrolledEnd, kUnroll, before, [&](Int index, ValueRange carried) {
          prefetchForUnrolled(tile, firstStep + index);
          return addSteps(index, kUnroll, carried);
        });
    if (std::optional<int64_t> known = end.getKnown())
      return addSteps(unrolledEnd, *known % kUnroll, updated);
    return code.forCarrying(unrolledEnd, end, 1, updated,
                            [&](Int index, ValueRange carried) { return addSteps(index, 1, carried); });
  });
}

Values Tile::addProducts(ArrayRef<DepthLoop> loops, LongSum &whole, ValueRange sums) const {
  return addLoops(*this, loops, 0, 0, whole, sums);
}

} // namespace sluice::cpu
