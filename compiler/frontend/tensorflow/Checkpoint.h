// Reads V1 and V2 checkpoints, sharded or partitioned, and checks their CRCs.
#pragma once

#include "compiler/frontend/tensorflow/CheckpointPath.h"
#include "dialects/common/Interface.h"

namespace sluice {

/// The parts of a partitioned variable are joined.
struct Checkpoint {
  /// The tensors of numbers and strings, by key.
  mlir::DictionaryAttr values;
  /// The tensors of all types.
  llvm::SmallVector<SavedTensor> saved;
};

/// Each file is added to `read`.
llvm::Expected<Checkpoint> readCheckpoint(const CheckpointFiles &files, mlir::MLIRContext *context,
                                          std::vector<std::string> &read);

} // namespace sluice
