// The stage that keeps the elements of its first whole round, and gives those in all later ones.
#pragma once

#include "compiler/lower/data/Stage.h"

namespace sluice::lower {

Condition stepCache(const Stage &stage, Consumer consume);
void restartCache(const Stage &stage);
void startCache(const Stage &stage);

} // namespace sluice::lower
