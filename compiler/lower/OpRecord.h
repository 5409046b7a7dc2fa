// All that the compiler knows about a TensorFlow op is in its record. Each family's file in ops/ ends with
// its records, such as
//
//   {"Softmax", lowerSoftmax, Widened | KeepsRank},
#pragma once

#include "compiler/lower/Node.h"
#include "dialects/graph/Nodes.h"

namespace sluice::lower {

using graph::Trait;
using namespace graph::traits;

struct OpRecord {
  llvm::StringLiteral op;
  /// Null for an op that the passes on `graph` take apart, and for one that is `Unsupported`.
  Results (*lower)(Node &);
  graph::OpTraits traits;
  /// For the manual: the op's limits, and why it is not made of primitives if it computes with numbers.
  llvm::StringLiteral note = "";
};

llvm::ArrayRef<OpRecord> getAudioOps();
llvm::ArrayRef<OpRecord> getBandOps();
llvm::ArrayRef<OpRecord> getBoxOps();
llvm::ArrayRef<OpRecord> getCandidateOps();
llvm::ArrayRef<OpRecord> getColorOps();
llvm::ArrayRef<OpRecord> getComplexOps();
llvm::ArrayRef<OpRecord> getConvolutionOps();
llvm::ArrayRef<OpRecord> getCountOps();
llvm::ArrayRef<OpRecord> getCtcOps();
llvm::ArrayRef<OpRecord> getCudnnOps();
llvm::ArrayRef<OpRecord> getDatasetOps();
llvm::ArrayRef<OpRecord> getDecodingOps();
llvm::ArrayRef<OpRecord> getDiagonalOps();
llvm::ArrayRef<OpRecord> getElementwiseOps();
llvm::ArrayRef<OpRecord> getEncodingOps();
llvm::ArrayRef<OpRecord> getExternOps();
llvm::ArrayRef<OpRecord> getFileOps();
llvm::ArrayRef<OpRecord> getFourierOps();
llvm::ArrayRef<OpRecord> getFractionalPoolOps();
llvm::ArrayRef<OpRecord> getFusedOps();
llvm::ArrayRef<OpRecord> getGradientOps();
llvm::ArrayRef<OpRecord> getImageOps();
llvm::ArrayRef<OpRecord> getIndexingOps();
llvm::ArrayRef<OpRecord> getLinearAlgebraOps();
llvm::ArrayRef<OpRecord> getMatrixFunctionOps();
llvm::ArrayRef<OpRecord> getMessageOps();
llvm::ArrayRef<OpRecord> getMovementOps();
llvm::ArrayRef<OpRecord> getMutableTableOps();
llvm::ArrayRef<OpRecord> getNormalizationOps();
llvm::ArrayRef<OpRecord> getOptimizerOps();
llvm::ArrayRef<OpRecord> getParsingOps();
llvm::ArrayRef<OpRecord> getPatchOps();
llvm::ArrayRef<OpRecord> getPoolOps();
llvm::ArrayRef<OpRecord> getProductOps();
llvm::ArrayRef<OpRecord> getQuantizationOps();
llvm::ArrayRef<OpRecord> getQuantizedOps();
llvm::ArrayRef<OpRecord> getQueueOps();
llvm::ArrayRef<OpRecord> getRaggedOps();
llvm::ArrayRef<OpRecord> getRandomOps();
llvm::ArrayRef<OpRecord> getReaderOps();
llvm::ArrayRef<OpRecord> getRearrangingOps();
llvm::ArrayRef<OpRecord> getRecurrentOps();
llvm::ArrayRef<OpRecord> getReductionOps();
llvm::ArrayRef<OpRecord> getRegexOps();
llvm::ArrayRef<OpRecord> getReportOps();
llvm::ArrayRef<OpRecord> getResizeOps();
llvm::ArrayRef<OpRecord> getSearchOps();
llvm::ArrayRef<OpRecord> getSegmentOps();
llvm::ArrayRef<OpRecord> getSequenceOps();
llvm::ArrayRef<OpRecord> getSeriesOps();
llvm::ArrayRef<OpRecord> getSetOps();
llvm::ArrayRef<OpRecord> getShapeOps();
llvm::ArrayRef<OpRecord> getSobolOps();
llvm::ArrayRef<OpRecord> getSparseArithmeticOps();
llvm::ArrayRef<OpRecord> getSparseCrossOps();
llvm::ArrayRef<OpRecord> getSparseOps();
llvm::ArrayRef<OpRecord> getSpecialOps();
llvm::ArrayRef<OpRecord> getStringOps();
llvm::ArrayRef<OpRecord> getStructuralOps();
llvm::ArrayRef<OpRecord> getSuppressionOps();
llvm::ArrayRef<OpRecord> getTableOps();
llvm::ArrayRef<OpRecord> getTensorArrayOps();
llvm::ArrayRef<OpRecord> getTensorListOps();
llvm::ArrayRef<OpRecord> getTextOps();
llvm::ArrayRef<OpRecord> getTokenizerOps();
llvm::ArrayRef<OpRecord> getTrainingOps();
llvm::ArrayRef<OpRecord> getUnsupportedOps();
llvm::ArrayRef<OpRecord> getVariableOps();
llvm::ArrayRef<OpRecord> getXlaContractionOps();
llvm::ArrayRef<OpRecord> getXlaElementOps();
llvm::ArrayRef<OpRecord> getXlaIndexingOps();
llvm::ArrayRef<OpRecord> getXlaReductionOps();
llvm::ArrayRef<OpRecord> getXlaSortingOps();

/// What ops of other families mean when their first input holds strings, or is a list.
llvm::ArrayRef<OpRecord> getStringOverloads();
llvm::ArrayRef<OpRecord> getListOverloads();

/// Null for an op that has no lowering.
const OpRecord *findRecord(graph::NodeOp node);

} // namespace sluice::lower
