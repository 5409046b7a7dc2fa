// Convolutions, pools and their gradients, on tensors whose channels come last.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice {

/// One item for each axis of a tensor whose channels come last.
struct Window {
  Axes taps;
  Axes strides;
  Axes dilations;
  /// The padding before the first element.
  Shape lows;
  Shape outputs;
  /// The window may reach outside the input.
  bool isPadded = false;
};

/// For each output pixel and tap, the row-major number of the input pixel that it reads, or -1 in the
/// padding. The window must not span the batch or the channels.
Tensor findTappedPixels(Emitter &emit, const Window &window, llvm::ArrayRef<Size> input);
/// The reverse: for each input pixel, the output pixels whose windows hold it, padded with -1.
Tensor findCoveringPixels(Emitter &emit, const Window &window, llvm::ArrayRef<Size> input);
/// [batch, pixels, channels].
Tensor flattenPixels(Tensor x);

/// For each window and channel, [batch, pixels, channels]: the first pixel that is the largest. Nothing is
/// larger than a NaN with which a window starts.
Tensor findLargestPixels(Tensor x, const Window &window);

Tensor pool(prim::Function function, Tensor x, const Window &window);

Tensor convolve(Tensor x, Tensor filter, const Window &window, int64_t groups);

/// In these, `dy` has the shape of the window's outputs, and `input` is the shape of `x`. The filter's
/// `taps` may be dynamic, so those of the window are not read.
Tensor getInputGradient(const Shape &input, Tensor filter, Tensor dy, const Window &forward, int64_t groups);
Tensor getFilterGradient(llvm::ArrayRef<Size> taps, Tensor x, Tensor dy, const Window &forward,
                         int64_t groups);
/// [taps, channels].
Tensor getDepthwiseFilterGradient(Tensor x, Tensor dy, const Window &window);
/// Every pixel collects from the windows that hold it, so no two threads write one element.
Tensor getSumPoolGradient(const Shape &input, Tensor dy, const Window &window);
/// The first of a window's largest elements gets all of its gradient.
Tensor getMaxPoolGradient(Tensor x, Tensor dy, const Window &window);

} // namespace sluice
