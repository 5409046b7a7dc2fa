// XLA's kernels never fail on data, and make other random numbers of the same bits.
#pragma once

#include "compiler/lower/Node.h"
#include "dialects/graph/Marks.h"

namespace sluice::lower::xla {

/// Whether the node is within a function with `jit_compile=True`.
inline bool compiles(const Node &node) { return node.flag(graph::kXlaMark); }

/// The nearest indices that are in [0, size).
Tensor clampIndices(Tensor indices, Size size);

/// From floats to the nearest integers that the type has, and NaN to 0.
Tensor convertSaturating(Tensor x, mlir::Type integer);

/// A count outside the type's width moves all bits out.
Tensor shift(Function function, Tensor x, Tensor count);

/// `stream` has the key and the counter.
Tensor drawUniform(llvm::ArrayRef<Tensor> stream, mlir::Type element, const Shape &shape);
Tensor drawNormal(llvm::ArrayRef<Tensor> stream, mlir::Type element, const Shape &shape);
Tensor drawTruncatedNormal(llvm::ArrayRef<Tensor> stream, mlir::Type element, const Shape &shape);

} // namespace sluice::lower::xla
