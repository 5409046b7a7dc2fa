// TensorFlow's element types and shapes as MLIR types.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace sluice::graph {

/// The element type with this number in TensorFlow's `DataType`. A ref type gives the type that it refers to.
mlir::Type getElementType(mlir::MLIRContext *context, int64_t dataType);

/// A shape is a tensor type of `!graph.unknown`, and is unranked if the rank is unknown.
mlir::TensorType getShapeType(mlir::MLIRContext *context, std::optional<llvm::ArrayRef<int64_t>> shape);

} // namespace sluice::graph
