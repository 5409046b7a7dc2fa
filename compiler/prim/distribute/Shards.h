// What queue runners enqueue differs from replica to replica: their readers take separate records, and their
// threads race.
#pragma once

#include "compiler/prim/distribute/Layouts.h"

namespace sluice {

class Shards {
public:
  explicit Shards(mlir::ModuleOp module);

  /// The batch that an entry takes from such a queue, which may have no tensors. It fails, and says why, if
  /// the replicas' parts would not make one batch.
  mlir::FailureOr<Source> findSource(mlir::func::FuncOp function, int64_t replicas) const;

private:
  /// By the handles of their names: the queues that runners fill, and those that they fill from readers.
  llvm::DenseSet<mlir::Attribute> filled;
  llvm::DenseSet<mlir::Attribute> sharded;
};

} // namespace sluice
