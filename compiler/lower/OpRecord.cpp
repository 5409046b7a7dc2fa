#include "compiler/lower/OpRecord.h"

#include "compiler/lower/OpList.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringMap.h"

namespace sluice::lower {

/// Families with the same title are listed as one.
llvm::ArrayRef<Family> getFamilies() {
  static constexpr Family kFamilies[] = {
      {"Complex numbers", getComplexOps},
      {"Control flow, calls and inputs", getStructuralOps},
      {"Convolutions", getConvolutionOps},
      {"Custom ops", getExternOps},
      {"Data sets", getDatasetOps},
      {"Element-wise", getElementwiseOps},
      {"Element-wise", getSeriesOps},
      {"Element-wise", getSpecialOps},
      {"Files and checkpoints", getFileOps},
      {"Fourier transforms", getFourierOps},
      {"Fused by TensorFlow", getFusedOps},
      {"Gradients", getGradientOps},
      {"Image files", getDecodingOps},
      {"Images", getBoxOps},
      {"Images", getColorOps},
      {"Images", getImageOps},
      {"Images", getPatchOps},
      {"Images", getResizeOps},
      {"Images", getSuppressionOps},
      {"Indexing", getIndexingOps},
      {"Linear algebra", getBandOps},
      {"Linear algebra", getDiagonalOps},
      {"Linear algebra", getLinearAlgebraOps},
      {"Linear algebra", getMatrixFunctionOps},
      {"Lookup tables", getMutableTableOps},
      {"Lookup tables", getTableOps},
      {"Moving data", getMovementOps},
      {"Moving data", getRearrangingOps},
      {"Normalisation", getNormalizationOps},
      {"Optimisers", getOptimizerOps},
      {"Optimisers", getTrainingOps},
      {"Parsing and formatting", getMessageOps},
      {"Parsing and formatting", getParsingOps},
      {"Parsing and formatting", getTextOps},
      {"Pools", getFractionalPoolOps},
      {"Pools", getPoolOps},
      {"Printing and summaries", getReportOps},
      {"Products", getProductOps},
      {"Quantisation", getQuantizationOps},
      {"Quantisation", getQuantizedOps},
      {"Queues and readers", getQueueOps},
      {"Queues and readers", getReaderOps},
      {"Ragged tensors", getEncodingOps},
      {"Ragged tensors", getRaggedOps},
      {"Random numbers", getCandidateOps},
      {"Random numbers", getRandomOps},
      {"Random numbers", getSobolOps},
      {"Recurrent networks", getCtcOps},
      {"Recurrent networks", getCudnnOps},
      {"Recurrent networks", getRecurrentOps},
      {"Reductions", getReductionOps},
      {"Searching and counting", getSearchOps},
      {"Segments", getSegmentOps},
      {"Sequences", getSequenceOps},
      {"Shapes and sources", getShapeOps},
      {"Sound", getAudioOps},
      {"Sparse tensors", getCountOps},
      {"Sparse tensors", getSetOps},
      {"Sparse tensors", getSparseArithmeticOps},
      {"Sparse tensors", getSparseCrossOps},
      {"Sparse tensors", getSparseOps},
      {"Strings", getRegexOps},
      {"Strings", getStringOps},
      {"Tensor arrays and stacks", getTensorArrayOps},
      {"Tensor lists and optionals", getTensorListOps},
      {"TensorFlow Text", getTokenizerOps},
      {"Unsupported", getUnsupportedOps},
      {"Variables", getVariableOps},
      {"XLA", getXlaContractionOps},
      {"XLA", getXlaElementOps},
      {"XLA", getXlaIndexingOps},
      {"XLA", getXlaReductionOps},
      {"XLA", getXlaSortingOps},
  };
  return kFamilies;
}

static llvm::ArrayRef<OpRecord> getOverloads(graph::NodeOp node) {
  mlir::Type element = node.getInputs().empty() ? nullptr : graph::getElement(node.getInputs().front());
  if (mlir::isa_and_nonnull<graph::StringType>(element))
    return getStringOverloads();
  return mlir::isa_and_nonnull<graph::VariantType>(element) ? getListOverloads() : llvm::ArrayRef<OpRecord>();
}

static const OpRecord *findByName(llvm::StringRef op) {
  static const llvm::StringMap<const OpRecord *> kTable = [] {
    llvm::StringMap<const OpRecord *> records;
    for (const Family &family : getFamilies()) {
      for (const OpRecord &record : family.getRecords()) {
        assert(!records.contains(record.op) && "an op has one record");
        records[record.op] = &record;
      }
    }
    return records;
  }();
  return kTable.lookup(op);
}

const OpRecord *findRecord(graph::NodeOp node) {
  for (const OpRecord &overload : getOverloads(node))
    if (overload.op == node.getOp())
      return &overload;
  const OpRecord *record = findByName(node.getOp());
  return record && record->lower ? record : nullptr;
}

void registerOpRecords(mlir::DialectRegistry &registry) {
  registry.addExtension(+[](mlir::MLIRContext *, graph::GraphDialect *dialect) {
    dialect->findTraits = [](llvm::StringRef op) {
      const OpRecord *record = findByName(op);
      return record ? &record->traits : nullptr;
    };
  });
}

} // namespace sluice::lower
