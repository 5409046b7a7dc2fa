// Resizing images, one axis at a time. Positions are computed in float32, as TensorFlow does, because their
// rounding decides which pixels are read.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice::lower {

enum class ResizeMethod : uint8_t { Nearest, Linear, Cubic, Area, Kernel };

struct ResizeOptions {
  ResizeMethod method;
  bool alignsCorners = false;
  bool hasHalfPixelCenters = false;
  /// For `Kernel`: its name, such as `lanczos3`, and a scale and a translation for each of the two axes.
  llvm::StringRef kernel;
  bool antialiases = false;
  Tensor scales;
  Tensor translations;
};

/// Gives a batch of images, whose channels are last, the height and width in `sizes`. Null after an error.
Tensor resize(Tensor image, llvm::ArrayRef<Size> sizes, const ResizeOptions &options);

/// `sizes` are those of the original image. Null after an error.
Tensor getResizeGradient(Tensor dy, llvm::ArrayRef<Size> sizes, const ResizeOptions &options);

} // namespace sluice::lower
