// The passes of the `codegen` phase for NVIDIA's GPUs.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace sluice {

/// The attribute of the module that holds CUDA C++ for NVRTC.
inline constexpr llvm::StringLiteral kCudaSourceAttribute = "sluice.cuda_source";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/backend/cuda/Passes.h.inc"

/// Adds `gpu` and `nvvm`, whose headers are slow to compile.
void registerGpuDialects(mlir::DialectRegistry &registry);

} // namespace sluice
