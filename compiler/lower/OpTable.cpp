#include "compiler/lower/OpTable.h"

#include "compiler/lower/OpList.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringMap.h"

namespace sluice::lower {

/// Families with the same title are listed as one.
llvm::ArrayRef<Family> getFamilies() {
  static constexpr Family kFamilies[] = {
      {"Complex numbers", getComplexOps},
      {"Convolutions", getConvolutionOps},
      {"Custom ops", getExternOps},
      {"Data sets", getDatasetOps},
      {"Element-wise", getElementwiseOps},
      {"Element-wise", getSpecialOps},
      {"Files and checkpoints", getFileOps},
      {"Fourier transforms", getFourierOps},
      {"Fused by TensorFlow", getFusedOps},
      {"Gradients", getGradientOps},
      {"Image files", getDecodingOps},
      {"Images", getColorOps},
      {"Images", getImageOps},
      {"Images", getPatchOps},
      {"Images", getResizeOps},
      {"Images", getSuppressionOps},
      {"Indexing", getIndexingOps},
      {"Linear algebra", getDiagonalOps},
      {"Linear algebra", getLinearAlgebraOps},
      {"Lookup tables", getMutableTableOps},
      {"Lookup tables", getTableOps},
      {"Moving data", getMovementOps},
      {"Moving data", getRearrangingOps},
      {"Normalisation", getNormalizationOps},
      {"Optimisers", getOptimizerOps},
      {"Optimisers", getTrainingOps},
      {"Parsing and formatting", getParsingOps},
      {"Parsing and formatting", getTextOps},
      {"Pools", getPoolOps},
      {"Printing and summaries", getReportOps},
      {"Products", getProductOps},
      {"Quantisation", getQuantizationOps},
      {"Quantisation", getQuantizedOps},
      {"Queues and readers", getQueueOps},
      {"Queues and readers", getReaderOps},
      {"Ragged tensors", getRaggedOps},
      {"Random numbers", getRandomOps},
      {"Recurrent networks", getCtcOps},
      {"Recurrent networks", getCudnnOps},
      {"Recurrent networks", getRecurrentOps},
      {"Reductions", getReductionOps},
      {"Searching and counting", getSearchOps},
      {"Segments", getSegmentOps},
      {"Sequences", getSequenceOps},
      {"Shapes and sources", getShapeOps},
      {"Sound", getAudioOps},
      {"Sparse tensors", getSetOps},
      {"Sparse tensors", getSparseArithmeticOps},
      {"Sparse tensors", getSparseCrossOps},
      {"Sparse tensors", getSparseOps},
      {"Strings", getRegexOps},
      {"Strings", getStringOps},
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
