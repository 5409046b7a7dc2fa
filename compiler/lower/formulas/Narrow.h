// Types that kernels do not have. A float8 is held as the float32 of the same value, and an int4 as an int8.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice::lower {

/// Null for a type that is not narrow.
mlir::Type getHolder(mlir::Type element);

/// The nearest value of the `narrow` type, as a cast gives it. `x` has the type of its holder.
Tensor roundToNarrow(Tensor x, mlir::Type narrow);

/// A constant of a narrow type, as its holder.
Tensor holdConstant(Emitter &emit, mlir::ElementsAttr value);

/// Rounds a float32 or a float64 to so many bits after the point, with a tie going to even.
Tensor roundMantissa(Tensor x, int64_t bits);

} // namespace sluice::lower
