// The innermost loop of every contraction. A tile of the result stays in registers: each step loads the
// tile's columns from the panels of the right operand, and broadcasts one element of each row of the left
// one.
#pragma once

#include "compiler/backend/Target.h"
#include "compiler/backend/kernel/Functions.h"
#include "compiler/backend/kernel/LongSum.h"
#include "dialects/common/ElementTypes.h"

namespace sluice::cpu {

using namespace codegen;

/// What a product multiplies, and how its right operand lies in memory.
struct Factors {
  mlir::Type getLeft() const { return getRegisterType(types.left); }
  /// What a panel has for one step of a column. For codes that is a word of them.
  mlir::Type getRight() const { return types.areCodes() ? getSum() : getRegisterType(types.right); }
  mlir::Type getSum() const { return getRegisterType(types.accumulator); }
  int64_t getLeftBytes() const { return getElementBytes(types.left); }
  int64_t getRightBytes() const { return getElementBytes(getRight()); }
  int64_t getSumBytes() const { return getElementBytes(types.accumulator); }
  /// The neighbouring elements of the left operand that make one step.
  int64_t getStepLength() const { return types.areCodes() ? prim::kCodesInWord : 1; }

  prim::ContractionTypes types;
  int64_t panelWidth;
};

struct TileShape {
  /// The shape that takes the fewest cycles for a result of this size, edges included.
  static TileShape choose(Int rows, Int columns, const Factors &factors, const Target &target);

  /// The columns in a vector: no more than a panel has.
  int64_t lanes;
  int64_t rows;
  /// A multiple of a panel's, unless one tile spans the result.
  int64_t columns;
  /// The possible widths in vectors, descending. The last tile of a row takes the least that covers it.
  llvm::SmallVector<int64_t> widths;
};

/// Rows, spread over the fewest tiles so that their heights differ by at most one. A short tile at the edge
/// would have too few sums to keep the processor busy.
class RowTiles {
public:
  RowTiles(Int firstRow, Int rows, int64_t mostHeight);

  Int getCount() const { return count; }
  Int getStart(Int tile) const { return firstRow + tile * least + min(tile, taller); }
  Int getHeight(Int tile) const { return taller.is(0) ? least : least + (tile < taller); }
  /// The heights to write code for, descending. If the rows are unknown, a tile may be taller than needed.
  llvm::SmallVector<int64_t> getHeights() const;
  bool areKnown() const { return least.getKnown().has_value(); }

private:
  Int firstRow;
  int64_t mostHeight;
  Int count;
  Int least;
  /// How many tiles have one more row.
  Int taller;
};

/// A loop over the depth, and how far it moves in the left operand.
struct DepthLoop {
  Int trips;
  Int stride;
};

/// The operands of one tile.
struct Tile {
  /// Adds the products along `loops`, outermost first, to the running `sums` of `whole`, which go row by row.
  Values addProducts(llvm::ArrayRef<DepthLoop> loops, LongSum &whole, mlir::ValueRange sums) const;

  Code &code;
  const Target &target;
  Factors factors;
  /// Where a panel is narrower than a register, each column has a lane for each of so many consecutive steps.
  int64_t stepsAtOnce;
  /// A null one is zeros.
  Values rows;
  Values panels;
  /// If not empty, memory to prefetch beside each panel, at 1 / `prefetchParts` of the speed that it is read
  /// at.
  Values upcoming;
  int64_t prefetchParts = 1;
};

/// The most products that a tile adds in one run. Blocks for the cache are mostly shorter.
inline constexpr int64_t kMostStepsInRun = 2048;

/// The most parts that a panel can be prefetched in.
inline constexpr int64_t kMostPrefetchParts = 4;

} // namespace sluice::cpu
