// A matrix product or a convolution, as rows times panels.
#pragma once

#include "compiler/backend/cpu/Kernel.h"
#include "compiler/backend/cpu/Tiles.h"

namespace sluice::cpu {

/// Some panels of the right operand, for some steps along the depth.
struct PanelBlock {
  Int batch;
  Int firstPanel;
  Int panels;
  Int firstStep;
  Int steps;
};

/// A product, in the terms of one function's values. The left operand is read where it lies, so it may be any
/// strided view; for a convolution a row is the input under the window of one output pixel.
struct Gemm {
  /// Where a row starts, for each tap.
  using RowAddress = std::function<mlir::Value(Int tap)>;

  Int getDepth() const {
    return product(llvm::map_to_vector(depthLoops, [](const DepthLoop &loop) { return loop.trips; }));
  }

  /// Of the outermost loop.
  Int getStepsPerTrip() const {
    return product(
        llvm::map_to_vector(llvm::drop_begin(depthLoops), [](const DepthLoop &loop) { return loop.trips; }));
  }

  /// Makes the right operand start so many panels and steps later.
  void skip(Code &code, Int skippedPanels, Int skippedSteps);

  /// Independent products: the batch of a matrix product, or the groups of a convolution.
  Int batches;
  Int firstRow = 0;
  Int rows;
  Int columns;
  /// Outermost first.
  llvm::SmallVector<DepthLoop> depthLoops;
  /// The outermost loop has no stride: it runs over taps, some of which lie in the padding.
  bool hasTaps = false;
  Factors factors;

  std::function<RowAddress(Int batch, Int row)> locateRow;
  /// The distinct elements for each row. Windows overlap, so it may be less than the depth.
  Int rowFootprint;
  /// If not 0, finding a row takes long, but the rows come in lines of this length, in which they are evenly
  /// spaced.
  Int lineLength = 0;
  Int strideInLine = 0;
  /// Neighbouring rows are neighbours in memory, and neighbouring steps are far apart.
  bool isLeftTransposed = false;

  mlir::Value panels;
  Int panelStride;
  Int batchStride;
  /// The next batch is read before the next panel.
  bool batchesComeFirst = false;
  /// If set, there are no panels in memory, and this writes some. It may overshoot to a multiple of 8 steps.
  std::function<void(const PanelBlock &, mlir::Value target, Int targetPanelStride)> pack;

  std::function<void(Int batch, Int row, const Lanes &column, Vector, mlir::Value sums)> finish;
  /// A rough count for one vector.
  int64_t finishCycles = 1;
  bool finishHasLongChains = false;
};

/// For a kernel of the kind `matmul` or `conv`.
Gemm describeGemm(Kernel &kernel, Frame &frame);

} // namespace sluice::cpu
