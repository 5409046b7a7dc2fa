// The element types that every dialect shares. Signed integers are signless; unsigned ones are `uiN`.
#pragma once

#include "sluice.h"

#include "mlir/IR/BuiltinTypes.h"

#include <optional>
#include <string>

namespace sluice {

/// The C interface's code for an element type, if compiled programs can hold it.
std::optional<sluice_dtype> getDType(mlir::Type element);

inline bool isHalf(mlir::Type element) { return element.isF16() || element.isBF16(); }

/// The size of one stored element. A bool takes a byte.
int64_t getElementBytes(mlir::Type element);

/// The name that a TensorFlow user knows: `float32`, `uint8`, `bool`.
std::string describeElement(mlir::Type element);

/// A shape as messages show it: `[2,?,3]`.
std::string describeShape(llvm::ArrayRef<int64_t> shape);

} // namespace sluice
