// Turns a graph and its library into `graph.func` ops.
#pragma once

#include "compiler/frontend/tensorflow/Schema.pb.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace sluice {

/// Moves the large constants out of `meta`.
llvm::Error importFunctions(schema::MetaGraph &meta, mlir::ModuleOp module);

} // namespace sluice
