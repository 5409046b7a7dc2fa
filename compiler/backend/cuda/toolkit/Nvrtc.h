// Compiles the runtime's own kernels, in runtime/cuda/kernels.
#pragma once

#include "compiler/backend/cuda/toolkit/Toolkit.h"

namespace sluice::cuda {

/// Gives PTX. `source` may include those files. CUB takes seconds, so the result is kept in `cacheFolder`,
/// unless that is empty.
llvm::Expected<std::string> compileWithNvrtc(const std::string &source, const Gpu &gpu,
                                             const Toolkit &toolkit, llvm::StringRef cacheFolder);

} // namespace sluice::cuda
