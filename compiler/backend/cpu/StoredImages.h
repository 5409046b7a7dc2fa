// Where a convolution finds its input, which may be a slice of a larger tensor in memory.
#pragma once

#include "compiler/backend/kernel/Evaluator.h"

namespace sluice::cpu {

struct StoredImages {
  StoredImages(mlir::Value input, const codegen::Evaluator &evaluator) {
    auto slice = input.getDefiningOp<prim::SliceOp>();
    mlir::Value whole = slice ? slice.getInput() : input;
    pointer = evaluator.getPointer(whole);
    shape = evaluator.getShape(whole);
    if (slice)
      for (auto [start, size] : llvm::zip_equal(slice.getStarts(), shape))
        origin = origin * size + evaluator.getScalar(start);
  }

  /// The number of a pixel, counted from the input's first one through the whole tensor.
  codegen::Int linearize(codegen::Int image, llvm::ArrayRef<codegen::Int> place) const {
    for (auto [axis, coordinate] : llvm::enumerate(place))
      image = image * shape[axis + 1] + coordinate;
    return image;
  }

  /// In elements from `pointer`, for the input's first channel.
  codegen::Int locate(codegen::Int pixel) const { return origin + pixel * shape.back(); }

  mlir::Value pointer;
  /// Of the whole tensor.
  codegen::Ints shape;
  codegen::Int origin;
};

} // namespace sluice::cpu
