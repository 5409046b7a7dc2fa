// Small kernels that run side by side. A strand is a list of launches that one thread runs in order.
#pragma once

#include "dialects/exec/ExecOps.h"

namespace sluice::exec {

/// The number of each launch's strand, from 0 in order of appearance. No token joins launches of two strands.
/// All that they wait for besides each other must have ended.
llvm::SmallVector<int64_t> findStrands(llvm::ArrayRef<LaunchOp> launches);

} // namespace sluice::exec
