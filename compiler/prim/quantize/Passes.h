// The passes at the end of the `optimize` phase, which make and use quantised tensors.
#pragma once

#include "dialects/prim/PrimOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace sluice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/prim/quantize/Passes.h.inc"

} // namespace sluice
