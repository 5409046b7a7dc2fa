#include "compiler/lower/OpTable.h"

#include "compiler/lower/OpList.h"
#include "compiler/lower/ops/Cells.h"
#include "compiler/lower/ops/Extern.h"
#include "compiler/lower/ops/Levels.h"
#include "compiler/lower/ops/SparseTensor.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringMap.h"

namespace sluice::lower {

llvm::ArrayRef<Lowering> getRearrangingOps();

/// Families with the same title are listed as one.
llvm::ArrayRef<Family> getFamilies() {
  static constexpr Family kFamilies[] = {
      {"Convolutions", getConvolutionOps},
      {"Element-wise", getElementwiseOps},
      {"Custom ops", getExternOps},
      {"Files and checkpoints", getFileOps},
      {"Gradients", getGradientOps},
      {"Images", getImageOps},
      {"Images", getColorOps},
      {"Images", getPatchOps},
      {"Images", getResizeOps},
      {"Images", getSuppressionOps},
      {"Complex numbers", getComplexOps},
      {"Element-wise", getSpecialOps},
      {"Fourier transforms", getFourierOps},
      {"Linear algebra", getDiagonalOps},
      {"Linear algebra", getLinearAlgebraOps},
      {"Moving data", getRearrangingOps},
      {"Indexing", getIndexingOps},
      {"Moving data", getMovementOps},
      {"Normalisation", getNormalizationOps},
      {"Optimisers", getOptimizerOps},
      {"Pools", getPoolOps},
      {"Products", getProductOps},
      {"Random numbers", getRandomOps},
      {"Reductions", getReductionOps},
      {"Fused by TensorFlow", getFusedOps},
      {"Quantisation", getQuantizationOps},
      {"Quantisation", getQuantizedOps},
      {"Ragged tensors", getRaggedOps},
      {"Recurrent networks", getCtcOps},
      {"Recurrent networks", getCudnnOps},
      {"Recurrent networks", getRecurrentOps},
      {"Searching and counting", getSearchOps},
      {"Segments", getSegmentOps},
      {"Sparse tensors", getSetOps},
      {"Sparse tensors", getSparseArithmeticOps},
      {"Sparse tensors", getSparseCrossOps},
      {"Sparse tensors", getSparseOps},
      {"Lookup tables", getMutableTableOps},
      {"Sequences", getSequenceOps},
      {"Shapes and sources", getShapeOps},
      {"Strings", getStringOps},
      {"Strings", getRegexOps},
      {"Parsing and formatting", getParsingOps},
      {"Parsing and formatting", getTextOps},
      {"Printing and summaries", getReportOps},
      {"Image files", getDecodingOps},
      {"Sound", getAudioOps},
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
