// The passes for NVIDIA's GPUs.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace sluice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/backend/cuda/Passes.h.inc"

/// Adds `gpu` and `nvvm`, whose headers are slow to compile.
void registerGpuDialects(mlir::DialectRegistry &registry);

} // namespace sluice
