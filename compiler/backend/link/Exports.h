// Adds what the runtime and the host see of a model to its LLVM module.
#pragma once

#include "compiler/backend/cuda/toolkit/Ptxas.h"
#include "dialects/common/Interface.h"

#include "llvm/IR/Module.h"

namespace sluice {

/// The entries that a host can call, in the order of their numbers.
llvm::SmallVector<EntryInterface> getCallableEntries(mlir::ModuleOp source);

/// Defines `sluice_linked_model`, the `sluice_model` of the entries in `source`, which `module` was made
/// from.
void addModelDescription(llvm::Module &module, mlir::ModuleOp source, llvm::StringRef cpuFeatures,
                         llvm::ArrayRef<cuda::Cubin> cubins);

/// Defines the functions that the header declares. A shared library also gets `sluice_model_api`.
void addExportedFunctions(llvm::Module &module, llvm::StringRef model, llvm::ArrayRef<EntryInterface> entries,
                          bool isShared);

} // namespace sluice
