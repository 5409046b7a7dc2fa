// The passes that spread a program over several devices. They start the `partition` phase.
#pragma once

#include "dialects/prim/PrimOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace sluice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/prim/distribute/Passes.h.inc"

} // namespace sluice
