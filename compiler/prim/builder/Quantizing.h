// Between real numbers and the codes of quantised tensors.
#pragma once

#include "compiler/prim/builder/Tensor.h"

namespace sluice {

/// A smaller weight is not worth storing in fewer bits.
inline constexpr int64_t kLeastQuantizedWeights = 1024;

/// `(codes - zeros) * scales` in float32. A constant stays as small as it is.
Tensor dequantize(Tensor codes, Operand scales, Operand zeros);

/// Clamps and rounds to codes of the type `element`.
Tensor saturate(Tensor x, Operand least, Operand most, mlir::Type element);

/// `x` with each element rounded to one of 256 even steps, from `least` to `most`, of which one is zero. The
/// range must hold zero.
Tensor roundToBytes(Tensor x, Tensor least, Tensor most);
/// Likewise, with each row's own range. A row spans the last `rowRank` axes.
Tensor roundRows(Tensor x, int64_t rowRank = 1);

/// `levels * steps + start`, for whole `levels`. If they are a large constant that fits into bytes, it is
/// stored so.
Tensor scaleLevels(Tensor levels, Tensor steps, Tensor start = {});

} // namespace sluice
