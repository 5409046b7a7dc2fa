#pragma once

#include "dialects/prim/PrimOps.h"

#include "mlir/IR/OpImplementation.h"

#include "dialects/exec/ExecDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/exec/ExecTypes.h.inc"

#define GET_OP_CLASSES
#include "dialects/exec/ExecOps.h.inc"
