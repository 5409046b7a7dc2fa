// Assembles PTX into a GPU's machine code.
#pragma once

#include "compiler/backend/cuda/toolkit/Toolkit.h"

namespace sluice::cuda {

struct Cubin {
  int32_t capability;
  std::string image;
};

/// One for each GPU of `names`, which `Gpu::parse` takes, in its order.
llvm::Expected<std::vector<Cubin>> assemble(llvm::StringRef ptx, llvm::StringRef names);

} // namespace sluice::cuda
