// Cuts a product into blocks whose operands stay in the cache.
#pragma once

#include "compiler/backend/cpu/Gemm.h"

namespace sluice::cpu {

/// The size of the fewest equal parts of `total` that are at most `most` each.
inline Int balance(Int total, Int most) { return max(ceilDiv(total, ceilDiv(total, most)), 1); }

/// What is left of `size` from `start` on, up to `most`. It is a constant if that divides the size.
inline Int getRemaining(Int size, Int start, Int most) {
  return (size % most).is(0) ? most : min(size - start, most);
}

/// A unit is one block of rows by one block of columns, over the whole depth.
class Blocks {
public:
  Blocks(const Gemm &product, const Target &target);

  Workload getWorkload() const;
  /// For any product.
  static int64_t getMostScratchBytes();
  Int countRowBlocks() const { return ceilDiv(rowTiles.getCount(), tilesPerBlock); }
  Int countColumnBlocks() const { return ceilDiv(product.columns, blockColumns); }

  void emitUnit(Frame &frame, Int unit) const;
  void emitBlock(Frame &frame, Int batch, Int rowBlock, Int columnBlock) const;
  /// All blocks of one batch, in turn.
  void emitBatch(Frame &frame, Int batch) const;

  const Gemm &product;
  const Target &target;
  TileShape shape;
  RowTiles rowTiles;
  Int tilesPerBlock;
  Int blockColumns;
  bool prefetches = false;

private:
  friend class BlockEmitter;

  void blockWholeDepth();
  void blockDepth();
  void widenForEpilogue();
  bool needsPrefetches() const;
  std::optional<int64_t> getStackRows() const;
  bool settlesKeptSums() const;
  int64_t countStepsAtOnce() const;
  int64_t getMostBlockColumns() const;
  int64_t getKeptRowStride() const;
  int64_t getCopiedTileStride() const;

  /// Of the outermost loop over the depth.
  Int depthBlocks = 1;
  Int blockTrips;
  /// At least the steps in one block of the depth.
  Int mostBlockSteps;
  bool copiesLeft;
  /// The sums of a whole block wait in memory, for the next part of the depth or for wide vectors.
  bool keepsSums = false;
  /// Of the vectors that then go through the epilogue.
  int64_t keptWidth = 0;
};

} // namespace sluice::cpu
