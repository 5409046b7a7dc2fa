// Lets a request feed and fetch tensors inside functions.
#pragma once

#include "compiler/graph/TensorLookup.h"

namespace sluice::graph {

/// Gives the request's feeds and fetches inside functions their whole paths, and opens the calls on those.
mlir::LogicalResult openNamedCalls(llvm::ArrayRef<RequestOp> requests, FuncOp graph,
                                   const mlir::SymbolTable &functions, TensorLookup &lookup);

} // namespace sluice::graph
