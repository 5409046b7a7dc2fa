// Rounds constant weights to fewer bits.
#pragma once

#include "compiler/prim/builder/Tensor.h"

namespace sluice {

enum class WeightFormat : uint8_t { Float16, Int8, Int4 };

/// `weights` is a constant of float32, seen as a matrix with its last axis as the columns. A scale serves a
/// column if `sumsRows`, and else a row. With 4 bits it serves a group within that; where there are no such
/// groups, the weights get 8. Null if some weights are too large for the format, or no numbers.
Tensor quantizeWeights(Tensor weights, WeightFormat format, bool sumsRows);

} // namespace sluice
