// Outlines fusions into kernels, and shares a kernel among fusions that are equal, or differ only in offsets.
#pragma once

#include "dialects/exec/ExecOps.h"

#include <unordered_map>
#include <unordered_set>

namespace sluice {

struct OutlinedKernel {
  exec::KernelOp kernel;
  /// What to pass for the kernel's arguments.
  llvm::SmallVector<mlir::Value> tensors;
  llvm::SmallVector<mlir::Value> sizes;
};

class KernelTable {
public:
  /// Kernels are added at the end of `module`.
  explicit KernelTable(mlir::ModuleOp module) : symbols(module) {}

  /// `overwritten` is the operand whose memory the result takes, or null.
  OutlinedKernel outline(prim::FusionOp fusion, mlir::Value overwritten);

private:
  exec::KernelOp find(exec::KernelOp kernel) const;
  exec::KernelOp add(mlir::OwningOpRef<exec::KernelOp> kernel);

  mlir::SymbolTable symbols;
  std::unordered_multimap<size_t, exec::KernelOp> kernelsByHash;
  /// For each kernel that has constant offsets: the hash that it would have with those as arguments.
  std::unordered_set<size_t> hashesWithoutOffsets;
};

} // namespace sluice
