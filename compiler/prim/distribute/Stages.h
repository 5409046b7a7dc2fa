// Cuts an entry into the stages of a pipeline.
#pragma once

#include "compiler/prim/distribute/Groups.h"

namespace sluice {

/// The forward pass is cut into stretches that take each device equally long, and a backward pass goes back
/// through those. Gives an index into `devices` for each op but the light ones that prepare data, such as
/// masks and labels.
llvm::DenseMap<mlir::Operation *, int64_t> findStages(llvm::ArrayRef<mlir::Operation *> ops, Groups &groups,
                                                      llvm::ArrayRef<DeviceName> devices);

} // namespace sluice
