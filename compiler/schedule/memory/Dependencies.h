// The tokens that an op of an `exec` entry waits for.
#pragma once

#include "compiler/schedule/memory/Storage.h"

namespace sluice {

/// Follows the ops of one block as they are made. Branches and loops wait for everything, so no token crosses
/// them.
class Dependencies {
public:
  using Tokens = llvm::SmallVector<mlir::Value>;

  explicit Dependencies(const StoragePlan &plan) : plan(plan) {}

  /// What must end before an op reads the tensors `inputs` and writes `outputs`.
  Tokens get(mlir::ValueRange inputs, mlir::ValueRange outputs = {}) const;
  /// What must end before the tensor's memory is reused.
  Tokens getAccesses(mlir::Value tensor) const { return tensors.lookup(prim::skipReshapes(tensor)).accesses; }
  void record(mlir::Value token, mlir::ValueRange inputs, mlir::ValueRange outputs);

  /// Adds the earlier accesses that a `prim.load` or `prim.store` conflicts with to one of the lists.
  void getConflicts(mlir::Operation *access, mlir::Attribute variable, Tokens &after, Tokens &ordered) const;
  void recordAccess(mlir::Operation *access, mlir::Attribute variable, mlir::Value token);

private:
  struct History {
    mlir::Value writer;
    Tokens accesses;
  };

  const StoragePlan &plan;
  llvm::DenseMap<mlir::Value, History> tensors;
  llvm::DenseMap<mlir::Attribute, History> variables;
};

} // namespace sluice
