// The shapes in which a generated product is cut up.
#pragma once

#include "compiler/backend/cuda/Operands.h"

namespace sluice::cuda {

struct Tiling {
  int64_t countThreads() const { return rows / threadRows * (columns / threadColumns); }
  Int countTiles(const ProductSizes &sizes) const {
    return sizes.batches * ceilDiv(sizes.rows, rows) * ceilDiv(sizes.columns, columns);
  }
  Int countSteps(const ProductSizes &sizes) const { return ceilDiv(sizes.depth, depth); }
  /// Where tiles are too few to fill the GPU, several blocks share the steps of each.
  Int countStepsInBlock(const ProductSizes &sizes) const;

  /// Of a block, and of one step along the depth.
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// Of a thread. Both are multiples of 4.
  int64_t threadRows;
  int64_t threadColumns;
  int64_t residentBlocks;
  /// How many blocks the depth is split for.
  int64_t wantedBlocks;
};

/// The largest one that still fills the GPU. All sizes must be known.
Tiling chooseTiling(const ProductSizes &sizes, int64_t elementBytes);

} // namespace sluice::cuda
