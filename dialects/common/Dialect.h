#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"

namespace sluice {
struct WeightStore;
} // namespace sluice

#include "dialects/common/SluiceDialect.h.inc"
#include "dialects/common/SluiceEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/common/SluiceAttributes.h.inc"

namespace sluice {

/// That of the module which is or holds `op`.
TargetAttr getTarget(mlir::Operation *op);
void setTarget(mlir::ModuleOp module, TargetAttr target);

} // namespace sluice
