// A product or a convolution as a batch of matrix products. A convolution has one for each group, with a row
// for each pixel of the result and a depth of taps times channels.
#pragma once

#include "compiler/backend/cuda/Kernel.h"

namespace sluice::cuda {

struct ProductSizes {
  Int batches;
  Int rows;
  Int columns;
  Int depth;
};

/// How an operand lies in memory, and so how threads should load it.
struct Reading {
  /// Else along the rows or the columns.
  bool isAlongDepth;
  int64_t width;
};

class Operands {
public:
  Operands(Kernel &kernel, mlir::Operation *contraction);

  ProductSizes getSizes(const Evaluator &evaluator) const;
  mlir::Value loadLeft(Frame &frame, Int batch, const Lanes &row, const Lanes &depth, Vector vector) const;
  mlir::Value loadRight(Frame &frame, Int batch, const Lanes &column, const Lanes &depth,
                        Vector vector) const;
  Point locateResult(Frame &frame, Int batch, Int row, const Lanes &column, Vector vector) const;

  mlir::Operation *contraction;
  Reading left;
  Reading right;
  int64_t resultWidth;

private:
  Coordinates locateMatrix(Frame &frame, Int batch, const Lanes &first, const Lanes &second) const;
  /// All but the channel.
  Coordinates locatePixel(Frame &frame, const Lanes &row, Vector vector) const;
  /// The taps, then the channel in its group.
  Coordinates locateTap(Frame &frame, const Lanes &depth, Vector vector) const;

  /// Null for a product.
  prim::ConvOp conv;
};

} // namespace sluice::cuda
