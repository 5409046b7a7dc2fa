// Finds the rank of a fed tensor, which TensorFlow 1 files often leave open.
#pragma once

#include "dialects/graph/Signatures.h"

namespace sluice::graph {

/// `original` is the fed tensor in the file's graph, and `argument` what replaces it in the entry.
/// `requested` narrows the shape that the file declares. Unranked if nothing tells the rank, and null after
/// an error.
mlir::TensorType inferFeedType(llvm::StringRef name, mlir::Value original, mlir::BlockArgument argument,
                               mlir::TensorType requested, SignatureTable &signatures);

/// The most specific shape that is both `a` and `b`, or null if they conflict. It has the element type of
/// `a`.
mlir::TensorType mergeShapes(mlir::TensorType a, mlir::TensorType b);

} // namespace sluice::graph
