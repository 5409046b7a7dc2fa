// The queue runners of replicas read separate records, so what they enqueue differs from rank to rank.
#pragma once

#include "compiler/distribute/Layouts.h"

namespace sluice {

class Shards {
public:
  explicit Shards(mlir::ModuleOp module);

  /// The batch that an entry takes from such a queue, which may have no tensors. It fails, and says why, if
  /// the replicas' parts would not make one batch.
  mlir::FailureOr<Source> findSource(mlir::func::FuncOp function) const;

private:
  bool takesRecords(prim::CallOp call) const;

  /// By the handles of their names.
  llvm::DenseSet<mlir::Attribute> queues;
};

} // namespace sluice
