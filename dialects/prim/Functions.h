// Facts about the element-wise functions.
#pragma once

#include "dialects/prim/PrimOps.h"

namespace sluice::prim {

unsigned getArity(Function function);

bool isComparison(Function function);

/// Whether it may combine the elements of a reduction, a scan or a pool.
bool isCombiner(Function function);

/// Whether it is defined on operands of this type. For `select`, that is the type of the two choices.
bool accepts(Function function, mlir::Type element);

/// Whether it costs so much more than an addition that a kernel should keep its result, not compute it twice.
bool isExpensive(Function function);

/// The value that a combiner leaves others unchanged by, as an IntegerAttr or a FloatAttr.
mlir::TypedAttr getIdentity(Function function, mlir::Type element);

/// Bools compare and widen as unsigned numbers.
inline bool isUnsigned(mlir::Type element) { return element.isUnsignedInteger() || element.isInteger(1); }

} // namespace sluice::prim
