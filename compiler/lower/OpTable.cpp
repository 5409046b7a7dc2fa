#include "compiler/lower/OpTable.h"

#include "compiler/lower/OpList.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringMap.h"

namespace sluice::lower {

/// Families with the same title are listed as one.
llvm::ArrayRef<Family> getFamilies() {
  static constexpr Family kFamilies[] = {
      {"Convolutions", getConvolutionOps},
      {"Element-wise", getElementwiseOps},
      {"Files and checkpoints", getFileOps},
      {"Gradients", getGradientOps},
      {"Images", getImageOps},
      {"Indexing", getIndexingOps},
      {"Moving data", getMovementOps},
      {"Normalisation", getNormalizationOps},
      {"Optimisers", getOptimizerOps},
      {"Pools", getPoolOps},
      {"Products", getProductOps},
      {"Random numbers", getRandomOps},
      {"Reductions", getReductionOps},
      {"Sequences", getSequenceOps},
      {"Shapes and sources", getShapeOps},
      {"Strings", getStringOps},
      {"Lookup tables", getTableOps},
      {"Tensor arrays and stacks", getTensorArrayOps},
      {"Tensor lists and optionals", getTensorListOps},
      {"Variables", getVariableOps},
  };
  return kFamilies;
}

static llvm::ArrayRef<Lowering> getOverloads(graph::NodeOp node) {
  mlir::Type element = node.getInputs().empty() ? nullptr : graph::getElement(node.getInputs().front());
  if (mlir::isa_and_nonnull<graph::StringType>(element))
    return getStringOverloads();
  return mlir::isa_and_nonnull<graph::VariantType>(element) ? getListOverloads() : llvm::ArrayRef<Lowering>();
}

const Lowering *findLowering(graph::NodeOp node) {
  static const llvm::StringMap<const Lowering *> kTable = [] {
    llvm::StringMap<const Lowering *> rows;
    for (const Family &family : getFamilies())
      for (const Lowering &row : family.getRows())
        rows[row.op] = &row;
    return rows;
  }();
  for (const Lowering &row : getOverloads(node))
    if (row.op == node.getOp())
      return &row;
  return kTable.lookup(node.getOp());
}

} // namespace sluice::lower
