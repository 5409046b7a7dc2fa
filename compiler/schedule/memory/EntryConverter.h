// Writes the `exec` form of a fused entry.
#pragma once

#include "compiler/schedule/memory/Dependencies.h"
#include "compiler/schedule/memory/KernelTable.h"

#include "mlir/IR/IRMapping.h"

namespace sluice {

class EntryConverter {
public:
  EntryConverter(mlir::Block &source, mlir::Block &target, KernelTable &kernels, mlir::Location location);

  mlir::LogicalResult run();

private:
  using Values = llvm::SmallVector<mlir::Value>;

  struct Memory {
    mlir::Value buffer;
    /// The dynamic sizes of a tensor that does not list its own.
    Values sizes;
  };

  mlir::Value getConstant(int64_t value);
  mlir::Value getBuffer(mlir::Value tensor) { return memory[prim::skipReshapes(tensor)].buffer; }
  /// It differs from the buffer only if that is counted and on the GPU.
  mlir::Value getAddress(mlir::Value tensor);
  Values mapScalars(mlir::ValueRange values);
  Values getSizes(mlir::Value tensor);
  mlir::Value getBytes(mlir::Value tensor);
  void createArenas(Device device);
  mlir::Value allocate(mlir::Value tensor);
  void passReferences(mlir::Operation *op);
  void awaitDownloads(mlir::Operation *op);
  void release(llvm::ArrayRef<mlir::Value> tensors);

  mlir::LogicalResult convertBlock(mlir::Block &block, llvm::function_ref<void()> finish);
  mlir::LogicalResult convertOp(mlir::Operation *op);
  void convert(prim::FusionOp op);
  void convert(prim::CallOp op);
  void convert(prim::TransferOp op);
  void convert(prim::ConstantOp op);
  void convert(prim::UndefinedOp op);
  void convert(prim::DimOp op);
  void convert(prim::ExtractOp op);
  void convert(prim::LoadOp op);
  void convert(prim::StoreOp op);

  // Branches and loops. A tensor that passes by value is copied to memory of its own; any other is a buffer,
  // then its dynamic sizes.
  llvm::SmallVector<mlir::Type> getPassedTypes(mlir::ValueRange values);
  void allocatePassedByValue(mlir::ValueRange values);
  Values pass(mlir::ValueRange sources, mlir::ValueRange targets);
  void receive(mlir::ValueRange values, mlir::ValueRange passed);
  mlir::LogicalResult convertRegion(mlir::Region &from, mlir::Region &to, mlir::ValueRange targets);
  mlir::LogicalResult convertBranch(mlir::scf::IfOp op);
  mlir::LogicalResult convertLoop(mlir::scf::WhileOp op);

  mlir::Block &source;
  StoragePlan plan;
  const Lifetimes &lifetimes;
  KernelTable &kernels;
  mlir::ImplicitLocOpBuilder builder;
  mlir::Value context;
  mlir::IRMapping scalars;
  llvm::DenseMap<mlir::Value, Memory> memory;
  /// Those of the block that is being written.
  Dependencies *dependencies = nullptr;
  /// The counted tensors whose reference the present op has taken.
  llvm::DenseSet<mlir::Value> moved;
  /// The transfers to the host since it last waited.
  llvm::DenseSet<mlir::Value> downloads;

  struct Arenas {
    mlir::Value fixed;
    mlir::Value slots;
    Values slotOffsets;
  };
  PerDevice<Arenas> arenas;
};

} // namespace sluice
