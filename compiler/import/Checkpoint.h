// Reads V1 and V2 checkpoints, sharded or partitioned, and checks their CRCs.
#pragma once

#include "compiler/import/CheckpointPath.h"

#include "mlir/IR/BuiltinAttributes.h"

namespace sluice {

/// The numeric tensors by key, with the parts of a partitioned variable joined. Each file is added to `read`.
llvm::Expected<mlir::DictionaryAttr> readCheckpoint(const CheckpointFiles &files, mlir::MLIRContext *context,
                                                    std::vector<std::string> &read);

} // namespace sluice
