// Follows the rows of a batch through an entry, also through its branches, loops and lists.
//
// Where no rule says where they go, the sizes do: a tensor that depends on the rows, and has one axis as long
// as the batch, has them there.
#pragma once

#include "compiler/prim/distribute/Dependence.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace sluice {

class RowFlow {
public:
  /// The batch is the first axis of these arguments. `fixedBatch` is 0 if all leave its size open.
  RowFlow(mlir::func::FuncOp function, llvm::ArrayRef<int32_t> inputs, int64_t fixedBatch);

  /// False if the loops carry the rows further than it has followed them.
  bool isSettled() const { return !hasChanged; }
  /// For a list, that of its items.
  Dependence get(mlir::Value value) const;
  /// Whether the rows change any state.
  bool learns() const { return storesRows; }
  bool isStored(mlir::Value tensor) const { return stored.contains(prim::skipReshapes(tensor)); }

private:
  void groupLists(mlir::func::FuncOp function);
  void widen(mlir::Value value, const Dependence &more);
  void visitBlock(mlir::Block &block);
  void visit(mlir::Operation *op);
  void visitBranch(mlir::scf::IfOp branch);
  void visitLoop(mlir::scf::WhileOp loop);
  void visitCall(prim::CallOp call);
  void visitListCall(prim::CallOp call);
  Dependence::Kind findKindOfSizes(mlir::Value tensor) const;
  void setTensor(mlir::Value tensor, Dependence dependence);
  std::optional<BatchAxis> findBatchAxis(mlir::Value tensor);

  // RowFlowOfSizes.cpp
  Dependence followSize(mlir::Operation *op);
  Dependence takeAsBatch(mlir::Value size);
  Dependence followDim(prim::DimOp dim);
  Dependence followArithmetic(mlir::Operation *op);
  Dependence compareSizes(mlir::arith::CmpIOp comparison);
  mlir::Value findChoice(mlir::arith::SelectOp select);
  bool divide(mlir::Value result, mlir::Value dividend, mlir::Value divisor);
  Dependence chooseSize(mlir::Value result, mlir::Value chosen);

  // RowFlowOfTensors.cpp
  Dependence followPrimitive(mlir::Operation *op);
  Dependence followRows(mlir::Operation *op, llvm::ArrayRef<Dependence> operands, size_t leader);
  Dependence followOthers(mlir::Operation *op, llvm::ArrayRef<Dependence> operands);
  Dependence followReshape(prim::ReshapeOp reshape);
  Dependence followAcrossRows(mlir::Operation *op, llvm::ArrayRef<Dependence> operands, size_t leader);
  Dependence followGatherOfRows(prim::GatherOp gather);
  Dependence followScatter(prim::ScatterOp scatter) const;

  int64_t fixedBatch;
  /// Holds the arithmetic of the polynomials.
  mlir::OwningOpRef<mlir::ModuleOp> scratch;
  Emitter emit;
  Batch batch;
  llvm::DenseMap<mlir::Value, Dependence> values;
  /// The values that may be one list.
  llvm::EquivalenceClasses<mlir::Value> lists;
  /// Sizes from elsewhere, such as a list's, that have turned out to be the batch's.
  llvm::DenseSet<mlir::Value> batchSizes;
  llvm::DenseSet<mlir::Value> stored;
  bool storesRows = false;
  bool hasChanged = true;
};

/// Whether `Batch::getShape` can take it.
bool listsSizes(mlir::Value tensor);

} // namespace sluice
