// Other forms of products and convolutions, which both targets use.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice {

/// Whether the result has so few columns that tiles would be mostly empty.
bool isNarrow(prim::MatMulOp op);

/// For a narrow product, or one of a single row. The vectors run along the axis that is consecutive in the
/// matrix's memory.
Tensor multiplyBySumming(prim::MatMulOp op, Emitter &emitter);

/// Gives `images`, whose spatial axes are those of the input, exactly the margin that the windows cover.
/// `conv` then has no padding of its own.
Tensor takePadding(prim::ConvOp conv, Tensor images);

} // namespace sluice
