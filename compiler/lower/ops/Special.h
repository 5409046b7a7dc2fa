// The special functions that other families use. They take float64.
#pragma once

#include "compiler/emit/Tensor.h"

namespace sluice::lower {

Tensor inverseErf(Tensor y);

} // namespace sluice::lower
