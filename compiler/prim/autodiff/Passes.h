// The passes of the `differentiate` phase.
#pragma once

#include "dialects/prim/PrimOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace sluice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/prim/autodiff/Passes.h.inc"

} // namespace sluice
