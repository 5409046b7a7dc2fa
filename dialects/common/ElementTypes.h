// The element types that every dialect shares. Signed integers are signless; unsigned ones are `uiN`.
#pragma once

#include "sluice.h"

#include "mlir/IR/BuiltinTypes.h"

#include <optional>
#include <string>

namespace sluice {

/// From `lower` on, a string is a handle that kernels move like any number: see runtime/core/Strings.h. It
/// has a builtin type that no number uses, so that it can be a constant's element.
inline mlir::Type getStringType(mlir::MLIRContext *context) {
  return mlir::IntegerType::get(context, 64, mlir::IntegerType::Signed);
}
inline bool isString(mlir::Type element) { return element.isSignedInteger(); }

/// The C interface's code for an element type, if compiled programs can hold it.
std::optional<sluice_dtype> getDType(mlir::Type element);

inline bool isHalf(mlir::Type element) { return element.isF16() || element.isBF16(); }

/// The size of one stored element. A bool takes a byte.
int64_t getElementBytes(mlir::Type element);

/// Of a tensor of static shape.
inline int64_t countBytes(mlir::ShapedType type) {
  return type.getNumElements() * getElementBytes(type.getElementType());
}

/// The name that a TensorFlow user knows: `float32`, `uint8`, `bool`.
std::string describeElement(mlir::Type element);

/// A shape as messages show it: `[2,?,3]`.
std::string describeShape(llvm::ArrayRef<int64_t> shape);

} // namespace sluice
