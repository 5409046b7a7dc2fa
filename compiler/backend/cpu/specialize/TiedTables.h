// A language model often scores its output against the table that embeds its input. Lookups can read the
// product's panels, so that the program holds the table once.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice::cpu {

class TiedTables {
public:
  /// `product` now reads packed what was `plain`.
  void add(prim::ConstantOp plain, prim::MatMulOp product);
  /// The same rows from the panels of a product. Null if none has that table.
  Tensor lookUp(prim::GatherOp op, Emitter &emitter);

private:
  /// Null if no product has its transpose.
  prim::UnpackOp findPanels(mlir::ElementsAttr table);

  llvm::DenseMap<mlir::Attribute, prim::UnpackOp> panelsOfTables;
  llvm::SmallVector<std::pair<mlir::ElementsAttr, prim::UnpackOp>> packed;
};

} // namespace sluice::cpu
