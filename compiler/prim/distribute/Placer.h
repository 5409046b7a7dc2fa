// Chooses the devices that no rule has chosen.
#pragma once

#include "compiler/prim/distribute/Costs.h"
#include "compiler/prim/distribute/Groups.h"

#include <random>

namespace sluice {

class Placer {
public:
  /// A `capacity` of 0 is no limit.
  Placer(mlir::ModuleOp module, Groups &groups, llvm::ArrayRef<DeviceName> devices, Link network,
         double capacity);

  /// Each op goes where it would finish first.
  mlir::LogicalResult placeGreedily(mlir::func::FuncOp function);
  mlir::LogicalResult placeInStages(mlir::func::FuncOp function);
  mlir::LogicalResult placeAtRandom(mlir::func::FuncOp function, std::mt19937_64 &generator);

private:
  /// Tells how bad each device would be for an op.
  using Judge = llvm::function_ref<double(mlir::Operation *, int64_t)>;
  using Wishes = llvm::DenseMap<mlir::Operation *, int64_t>;

  mlir::LogicalResult placeAsWished(mlir::func::FuncOp function, Wishes wishes);
  mlir::LogicalResult place(mlir::func::FuncOp function, Judge judge);
  mlir::LogicalResult place(mlir::Operation *op, Judge judge);
  void assign(mlir::Operation *op, int64_t device);

  /// The groups that get their device with the op: its own, and those of variables that it is first to read.
  llvm::SmallVector<Group *> findOpenGroups(mlir::Operation *op) const;
  double countNewBytes(mlir::Operation *op, int64_t device) const;
  double getArrival(mlir::Operation *source, mlir::Value operand, int64_t device) const;
  double getFinish(mlir::Operation *op, int64_t device) const;

  Groups &groups;
  llvm::ArrayRef<DeviceName> devices;
  Link network;
  double capacity;
  /// For each device: the bytes of its weights and variables, the most that one op needs, and when it is
  /// free.
  llvm::SmallVector<double> kept;
  llvm::SmallVector<double> working;
  llvm::SmallVector<double> freeAt;
  llvm::DenseSet<std::pair<mlir::Attribute, int64_t>> weights;
  llvm::DenseMap<mlir::Operation *, double> finishes;
};

} // namespace sluice
