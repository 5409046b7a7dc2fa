// The dataset that keeps the elements of its first whole round, and gives those in all later ones.
#pragma once

#include "compiler/lower/ops/data/Dataset.h"

namespace sluice::lower {

Condition stepCache(const Dataset &dataset, Consumer consume);
void restartCache(const Dataset &dataset);
void startCache(const Dataset &dataset);

} // namespace sluice::lower
