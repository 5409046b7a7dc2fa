// What `--check-numerics` and `--watch` add to a program.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice {

/// The op of the runtime that starts each region of a loop, and gives the number of the iteration.
inline constexpr llvm::StringLiteral kIterationOp = "debug_iteration";

/// `depth` is the number of loops around this one.
void startCounting(Emitter &emit, int64_t depth);
/// `advances` is for the loop's first region.
Size getIteration(Emitter &emit, int64_t depth, bool advances);

/// Ends the call if an output has a NaN or an Inf that the inputs do not explain. `iterations` are those of
/// the loops around it, outermost first.
void checkNumerics(llvm::ArrayRef<Tensor> inputs, llvm::ArrayRef<Tensor> outputs,
                   llvm::ArrayRef<Size> iterations);

void watchTensor(Tensor name, Tensor value, llvm::ArrayRef<Size> iterations);

} // namespace sluice
