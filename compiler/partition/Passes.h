// The passes of the `partition` phase.
#pragma once

#include "dialects/prim/PrimOps.h"

#include "mlir/Pass/Pass.h"

namespace sluice {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/partition/Passes.h.inc"

} // namespace sluice
