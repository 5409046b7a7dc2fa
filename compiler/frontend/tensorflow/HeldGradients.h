// The custom gradients that a SavedModel holds as functions.
#pragma once

#include "compiler/frontend/tensorflow/Schema.pb.h"

#include "mlir/IR/BuiltinOps.h"

namespace sluice {

/// Gives the module the attribute that dialects/graph/Marks.h describes.
void importHeldGradients(const schema::MetaGraph &meta, mlir::ModuleOp module);

} // namespace sluice
