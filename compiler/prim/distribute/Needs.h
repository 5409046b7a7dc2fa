// Works out which ops of a placed function each process runs, and which values it has to be sent.
#pragma once

#include "dialects/prim/PrimOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

namespace sluice {

class Needs {
public:
  /// It gives the tensors that may be sent their sizes, so it changes the function.
  Needs(mlir::func::FuncOp function, int64_t processCount);

  /// The one process that makes the value. Any other value is made by each process that needs it.
  std::optional<int64_t> getHome(mlir::Value value) const;
  /// Whether the process has the value without receiving it.
  bool makes(mlir::Value value, int64_t process) const { return made.contains({value, process}); }
  bool runs(mlir::Operation *op, int64_t process) const { return running.contains({op, process}); }
  llvm::SmallVector<int64_t> getReceivers(mlir::Value value) const { return receivers.lookup(value); }
  /// The process of a check that runs on only one.
  std::optional<int64_t> getOwner(mlir::Operation *check) const;

private:
  void findHomes(mlir::Block &block);
  void findHome(mlir::Operation *op);
  void setHome(mlir::Value value, std::optional<int64_t> process);
  void listSizes(mlir::Operation *op);
  void addCheck(prim::CheckOp check, bool guardsSizes);
  void need(mlir::Value value, int64_t process) { pending.emplace_back(value, process); }
  void run(mlir::Operation *op, int64_t process);
  void enter(mlir::Block *block, int64_t process);
  void make(mlir::Value value, int64_t process);
  void propagate();

  llvm::DenseMap<mlir::Value, int64_t> homes;
  /// For a scalar that any process can compute: the home of a value that it follows from.
  llvm::DenseMap<mlir::Value, int64_t> origins;
  llvm::DenseMap<mlir::Operation *, int64_t> owners;
  llvm::DenseMap<mlir::Block *, llvm::SmallVector<mlir::Operation *>> sharedChecks;
  llvm::SmallVector<std::pair<mlir::Value, int64_t>> pending;
  llvm::DenseSet<std::pair<mlir::Value, int64_t>> made;
  llvm::DenseSet<std::pair<mlir::Operation *, int64_t>> running;
  llvm::DenseSet<std::pair<mlir::Block *, int64_t>> entered;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<int64_t>> receivers;
};

} // namespace sluice
