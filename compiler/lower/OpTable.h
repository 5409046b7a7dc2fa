// The TensorFlow ops that can be compiled. Each family's file ends with its rows.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

enum class Inputs : uint8_t {
  /// The inputs as they are.
  Exact,
  /// 16-bit floats come as float32, and results are rounded back. Arithmetic ops use this.
  Widened,
  /// An input of a type that programs cannot hold, such as a string, is a null tensor and not an error.
  Optional,
};

struct Lowering {
  llvm::StringLiteral op;
  Results (*lower)(Node &);
  Inputs inputs = Inputs::Exact;
};

llvm::ArrayRef<Lowering> getConvolutionOps();
llvm::ArrayRef<Lowering> getElementwiseOps();
llvm::ArrayRef<Lowering> getImageOps();
llvm::ArrayRef<Lowering> getIndexingOps();
llvm::ArrayRef<Lowering> getMovementOps();
llvm::ArrayRef<Lowering> getNormalizationOps();
llvm::ArrayRef<Lowering> getProductOps();
llvm::ArrayRef<Lowering> getReductionOps();
llvm::ArrayRef<Lowering> getShapeOps();

/// These have files of their own.
Results lowerEinsum(Node &node);
Results lowerStridedSlice(Node &node);

/// Null for an op that cannot be compiled.
const Lowering *findLowering(llvm::StringRef op);

} // namespace sluice::lower
