// The passes of the `optimize` phase.
#pragma once

#include "dialects/prim/PrimOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace sluice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/prim/simplify/Passes.h.inc"

} // namespace sluice
