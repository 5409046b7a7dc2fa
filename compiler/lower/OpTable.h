// The TensorFlow ops that can be compiled. Each family's file ends with its rows.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

enum class Inputs : uint8_t {
  /// The inputs as they are.
  Exact,
  /// 16-bit floats come as float32, and results are rounded back. Arithmetic ops use this, so it
  /// refuses strings.
  Widened,
  /// As `Exact`, but the type `T` of an input or an output may also be that of a handle or a list.
  Handles,
};

struct Lowering {
  llvm::StringLiteral op;
  Results (*lower)(Node &);
  Inputs inputs = Inputs::Exact;
  /// For the manual: the op's limits, and why it is not made of primitives if it computes with numbers.
  llvm::StringLiteral note = "";
};

llvm::ArrayRef<Lowering> getAudioOps();
llvm::ArrayRef<Lowering> getColorOps();
llvm::ArrayRef<Lowering> getComplexOps();
llvm::ArrayRef<Lowering> getConvolutionOps();
llvm::ArrayRef<Lowering> getCtcOps();
llvm::ArrayRef<Lowering> getCudnnOps();
llvm::ArrayRef<Lowering> getDatasetOps();
llvm::ArrayRef<Lowering> getDecodingOps();
llvm::ArrayRef<Lowering> getDiagonalOps();
llvm::ArrayRef<Lowering> getElementwiseOps();
llvm::ArrayRef<Lowering> getExternOps();
llvm::ArrayRef<Lowering> getFileOps();
llvm::ArrayRef<Lowering> getFourierOps();
llvm::ArrayRef<Lowering> getFusedOps();
llvm::ArrayRef<Lowering> getGradientOps();
llvm::ArrayRef<Lowering> getImageOps();
llvm::ArrayRef<Lowering> getIndexingOps();
llvm::ArrayRef<Lowering> getLinearAlgebraOps();
llvm::ArrayRef<Lowering> getMovementOps();
llvm::ArrayRef<Lowering> getMutableTableOps();
llvm::ArrayRef<Lowering> getNormalizationOps();
llvm::ArrayRef<Lowering> getOptimizerOps();
llvm::ArrayRef<Lowering> getParsingOps();
llvm::ArrayRef<Lowering> getPatchOps();
llvm::ArrayRef<Lowering> getPoolOps();
llvm::ArrayRef<Lowering> getProductOps();
llvm::ArrayRef<Lowering> getQuantizationOps();
llvm::ArrayRef<Lowering> getQuantizedOps();
llvm::ArrayRef<Lowering> getQueueOps();
llvm::ArrayRef<Lowering> getRaggedOps();
llvm::ArrayRef<Lowering> getRandomOps();
llvm::ArrayRef<Lowering> getReaderOps();
llvm::ArrayRef<Lowering> getRearrangingOps();
llvm::ArrayRef<Lowering> getRecurrentOps();
llvm::ArrayRef<Lowering> getReductionOps();
llvm::ArrayRef<Lowering> getRegexOps();
llvm::ArrayRef<Lowering> getReportOps();
llvm::ArrayRef<Lowering> getResizeOps();
llvm::ArrayRef<Lowering> getSearchOps();
llvm::ArrayRef<Lowering> getSegmentOps();
llvm::ArrayRef<Lowering> getSequenceOps();
llvm::ArrayRef<Lowering> getSetOps();
llvm::ArrayRef<Lowering> getShapeOps();
llvm::ArrayRef<Lowering> getSparseArithmeticOps();
llvm::ArrayRef<Lowering> getSparseCrossOps();
llvm::ArrayRef<Lowering> getSparseOps();
llvm::ArrayRef<Lowering> getSpecialOps();
llvm::ArrayRef<Lowering> getStringOps();
llvm::ArrayRef<Lowering> getSuppressionOps();
llvm::ArrayRef<Lowering> getTableOps();
llvm::ArrayRef<Lowering> getTensorArrayOps();
llvm::ArrayRef<Lowering> getTensorListOps();
llvm::ArrayRef<Lowering> getTextOps();
llvm::ArrayRef<Lowering> getTrainingOps();
llvm::ArrayRef<Lowering> getVariableOps();

/// What ops of other families mean when their first input holds strings, or is a list.
llvm::ArrayRef<Lowering> getStringOverloads();
llvm::ArrayRef<Lowering> getListOverloads();

/// It has a file of its own.
Results lowerEinsum(Node &node);

/// Null for an op that cannot be compiled.
const Lowering *findLowering(graph::NodeOp node);

} // namespace sluice::lower
