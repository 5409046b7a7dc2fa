// The element-wise functions of `prim.map`, on scalars and vectors alike.
#pragma once

#include "compiler/backend/kernel/Code.h"
#include "dialects/prim/PrimOps.h"

namespace sluice::codegen {

/// How an element is computed with: integers have no sign, and 16-bit floats are their bits.
mlir::Type getRegisterType(mlir::Type element);
/// As in a register, but a bool is a byte.
mlir::Type getMemoryType(mlir::Type element);

mlir::Value fromMemory(Code &code, mlir::Value stored, mlir::Type element);
mlir::Value toMemory(Code &code, mlir::Value value, mlir::Type element);

/// An IntegerAttr or a FloatAttr in a register.
mlir::Value makeScalar(Code &code, mlir::TypedAttr value);

/// `element` is the type of the last operand, or of the codes to dequantize. `result` is only for
/// conversions. If some operands are scalars and some vectors, the result is a vector.
mlir::Value applyFunction(Code &code, prim::Function function, mlir::Type element, mlir::ValueRange operands,
                          mlir::Type result = {});

/// Whether a processor computes the function on whole vectors, and not by libm for each lane.
bool isPolynomial(prim::Function function, mlir::Type element);

/// Whether it goes to libm instead.
bool takesOneLaneAtATime(prim::Function function, mlir::Type element);

/// `a * b + c` on floats, in one instruction if the processor has it.
mlir::Value multiplyAdd(Code &code, mlir::Value a, mlir::Value b, mlir::Value c);

/// A contraction's right factor, as `multiplyAdd` takes it.
mlir::Value widenRight(Code &code, const prim::ContractionTypes &types, mlir::Value b);

/// `a * b + c` in a contraction of any types.
mlir::Value multiplyAdd(Code &code, const prim::ContractionTypes &types, mlir::Value a, mlir::Value b,
                        mlir::Value c);

/// Puts `vectors` end to end, and adds up each `group` neighbouring lanes. Both counts are powers of two.
mlir::Value addNeighbours(Code &code, mlir::Type element, mlir::ValueRange vectors, int64_t group);

/// Combines the lanes of a vector, whose width is a power of two, in a fixed order.
mlir::Value combineLanes(Code &code, prim::Function function, mlir::Type element, mlir::Value vector);

} // namespace sluice::codegen
