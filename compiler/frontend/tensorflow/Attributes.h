// TensorFlow's attribute values and tensors as MLIR attributes.
#pragma once

#include "compiler/frontend/tensorflow/Schema.pb.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

namespace sluice {

/// A tensor type of `!graph.unknown`.
mlir::TensorType importShape(const schema::Shape &shape, mlir::MLIRContext *context);

/// Null unless the shape is static and of a size that memory can hold.
mlir::RankedTensorType importStaticType(schema::DataType dataType, const schema::Shape &shape,
                                        mlir::MLIRContext *context);

bool isNumeric(mlir::Type element);

/// The bytes of the values that a numeric tensor lists, which may be fewer than it holds. It moves them out.
std::string takeListedBytes(schema::Tensor &tensor, mlir::Type element);

/// Moves large tensors out of `value`. What cannot be read becomes a UnitAttr, which is an error only if the
/// node is needed.
mlir::Attribute importAttribute(schema::AttrValue &value, llvm::StringRef nodeName,
                                mlir::MLIRContext *context);

} // namespace sluice
