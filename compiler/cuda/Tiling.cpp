#include "compiler/cuda/Tiling.h"

namespace sluice::cuda {

Int Tiling::countStepsInBlock(const ProductSizes &sizes) const {
  return max(ceilDiv(countSteps(sizes), max(wantedBlocks / countTiles(sizes), 1)), 2);
}

Tiling chooseTiling(const ProductSizes &sizes, int64_t elementBytes) {
  if (const char *text = getenv("SLUICE_TILING")) {
    Tiling t{};
    sscanf(text, "%ld,%ld,%ld,%ld,%ld,%ld,%ld", &t.rows, &t.columns, &t.depth, &t.threadRows,
           &t.threadColumns, &t.residentBlocks, &t.wantedBlocks);
    return t;
  }
  Tiling large{128, 128, 16, 8, 8, 2, 264};
  Tiling tall{128, 64, 16, 8, 4, 2, 264};
  Tiling medium{64, 64, 16, 4, 4, 3, 264};
  Tiling small{32, 32, 16, 4, 4, 8, 792};
  if (elementBytes <= 4 && (large.countTiles(sizes) < 200).is(0) && (sizes.columns < 128).is(0))
    return large;
  if (elementBytes <= 4 && (tall.countTiles(sizes) < 200).is(0) && (sizes.columns < 64).is(0))
    return tall;
  return (min(sizes.rows, sizes.columns) <= 32).is(1) ||
                 (medium.countTiles(sizes) * sizes.depth < 132 * 64).is(1)
             ? small
             : medium;
}

} // namespace sluice::cuda
