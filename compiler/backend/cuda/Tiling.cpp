#include "compiler/backend/cuda/Tiling.h"

namespace sluice::cuda {

/// Those of an H100.
static constexpr int64_t kMultiprocessors = 132;
static constexpr int64_t kLeastStepsInBlock = 2;
/// A block has no registers to settle its sums in, so more blocks share a longer depth.
static constexpr int64_t kMostDepthInBlock = 4096;

/// With two of these on a multiprocessor, each thread would have 128 registers, and spill.
static constexpr Tiling kLarge = {128, 128, 16, 8, 8, 1, 2 * kMultiprocessors};
static constexpr Tiling kTall = {128, 64, 16, 8, 4, 2, 2 * kMultiprocessors};
static constexpr Tiling kMedium = {64, 64, 16, 4, 4, 3, 2 * kMultiprocessors};
static constexpr Tiling kSmall = {32, 32, 16, 4, 4, 8, 6 * kMultiprocessors};

Int Tiling::countStepsInBlock(const ProductSizes &sizes) const {
  Int parts = max(wantedBlocks / countTiles(sizes), ceilDiv(sizes.depth, kMostDepthInBlock));
  return max(ceilDiv(countSteps(sizes), max(parts, 1)), kLeastStepsInBlock);
}

Tiling chooseTiling(const ProductSizes &sizes, int64_t elementBytes) {
  auto isMostlyFull = [&](const Tiling &tiling) {
    return (tiling.rows / 2 < sizes.rows).is(1) && (tiling.columns / 2 < sizes.columns).is(1);
  };
  // Wider elements would leave too few registers and too little shared memory.
  for (const Tiling &tiling : {kLarge, kTall})
    if (elementBytes <= 4 && isMostlyFull(tiling) &&
        (tiling.wantedBlocks * 3 / 4 <= tiling.countTiles(sizes)).is(1))
      return tiling;
  Int steps = kMedium.countTiles(sizes) * kMedium.countSteps(sizes);
  return isMostlyFull(kMedium) && (kMedium.wantedBlocks * kLeastStepsInBlock <= steps).is(1) ? kMedium
                                                                                             : kSmall;
}

} // namespace sluice::cuda
