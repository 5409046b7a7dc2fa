// What an executable's command line needs to know of the entries, as attributes of the module.
#pragma once

#include "runtime/formats/Usage.h"

#include "mlir/IR/BuiltinOps.h"

namespace sluice {

/// Records the order in which the model's file lists an entry's inputs and outputs. Others follow them.
void setFileOrder(mlir::ModuleOp module, llvm::StringRef entry, llvm::ArrayRef<llvm::StringRef> inputs,
                  llvm::ArrayRef<llvm::StringRef> outputs);

using NamedScales = llvm::SmallVector<std::pair<llvm::StringRef, runtime::PortScale>>;
/// Records the scales of an entry's quantised inputs and outputs.
void setScales(mlir::ModuleOp module, llvm::StringRef entry, const NamedScales &inputs,
               const NamedScales &outputs);

void setBatchPlans(mlir::ModuleOp module, llvm::StringRef entry, llvm::ArrayRef<runtime::BatchPlan> plans);

/// For each entry that can be called.
std::vector<runtime::EntryUsage> getUsage(mlir::ModuleOp module);

} // namespace sluice
