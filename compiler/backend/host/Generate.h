// Turns a module of the `exec` dialect into the host's code.
#pragma once

#include "compiler/backend/cpu/Target.h"
#include "compiler/backend/host/Program.h"
#include "compiler/backend/kernel/Code.h"

namespace sluice::cpu {

struct HostOptions {
  std::string cpu;
  std::string tune;
  bool isProfiled = false;
};

/// `addGpuKernels` gives the program a launcher for each kernel on the GPU.
mlir::LogicalResult generateProgram(mlir::ModuleOp module, const HostOptions &options,
                                    llvm::function_ref<void(Symbols &, Program &)> addGpuKernels = {});

} // namespace sluice::cpu
