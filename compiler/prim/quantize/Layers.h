// The ops whose weights `--quantize` is about.
#pragma once

#include "compiler/prim/builder/Tensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice {

/// A product or a convolution with large constant weights of float32, or a lookup in such a table.
struct Layer {
  bool isLookup() const { return mlir::isa<prim::GatherOp>(op); }
  mlir::OpOperand &getWeights() const { return op->getOpOperand(isLookup() ? 0 : 1); }
  /// That of its node.
  llvm::StringRef getName() const;
  /// It runs once in each call of the entry, so that a probe can see it.
  bool isPlainPartOf(mlir::func::FuncOp entry) const { return op->getParentOp() == entry; }

  mlir::Operation *op;
  /// It is a lookup in a table whose transpose another layer multiplies by.
  bool isTied = false;
};

/// In the order of the module. Small convolutions are among them if `withSmallConvolutions`.
llvm::SmallVector<Layer> findLayers(mlir::ModuleOp module, bool withSmallConvolutions);

/// The entry that calibration runs: the default one, or else the first. Null if there is none.
mlir::func::FuncOp findCalibratedEntry(mlir::ModuleOp module);

/// Gives the entry one more output, which has the `pairs` of scalars as its rows.
void addProbeOutput(mlir::func::FuncOp entry, llvm::ArrayRef<std::pair<mlir::Value, mlir::Value>> pairs);

} // namespace sluice
