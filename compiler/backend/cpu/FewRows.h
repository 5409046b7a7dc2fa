// A matrix product of so few rows that packing its right operand would take longer than multiplying. One
// query against a cache of keys is such a product. Whether the rows are few may be known only at run time.
#pragma once

#include "compiler/backend/cpu/Kernel.h"

namespace sluice::cpu {

/// Reads both operands where they lie. A unit is a block of columns, for all rows of one batch.
class FewRows {
public:
  /// 1 if a kernel of the kind `matmul` or `conv` should go this way for so many rows.
  static Int suits(const Kernel &kernel, Int rows);

  FewRows(Kernel &kernel, Frame &frame);

  Workload getWorkload() const;
  void emitUnit(Int unit) const;
  void emitRows(Int batch, Int firstRow, Int count) const;

private:
  Int countBlocks() const;
  void emitBlock(Int batch, Int block, Int firstRow, Int count) const;
  Point getPoint(mlir::Value matrices, llvm::ArrayRef<Int> batch, const Lanes &row, const Lanes &column,
                 Vector vector) const;
  mlir::Value read(mlir::Value matrices, llvm::ArrayRef<Int> batch, const Lanes &row, const Lanes &column,
                   Vector vector) const;
  void prefetch(llvm::ArrayRef<Int> batch, const Lanes &step, const Lanes &column, int64_t count) const;
  mlir::Value sumScaledRows(llvm::ArrayRef<Int> batch, Int row, const Lanes &column, Vector vector) const;
  mlir::Value sumDotProducts(llvm::ArrayRef<Int> batch, Int row, Int firstColumn, Vector vector) const;

  Kernel &kernel;
  Frame &frame;
  Code &code;
  mlir::Value left;
  mlir::Value right;
  mlir::Value result;
  prim::ContractionTypes types;
  int64_t lanes;
  Ints batchShape;
  Int rows;
  Int depth;
  Int columns;
};

} // namespace sluice::cpu
