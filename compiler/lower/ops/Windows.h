// The sliding windows of convolutions and pools.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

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

/// Where `data_format` puts the channels of a tensor of `rank`. Inside Sluice they are always last.
int64_t getChannelAxis(const Node &node, int64_t rank);

/// A list with one item for each axis, reordered to have the channels last. Empty after an error.
Axes toChannelsLast(const Node &node, llvm::ArrayRef<int64_t> list, int64_t rank);

/// Applies the node's padding and dilations to an input of `shape`. All lists have the channels last.
std::optional<Window> placeWindow(const Node &node, llvm::ArrayRef<Size> shape, llvm::ArrayRef<int64_t> taps,
                                  llvm::ArrayRef<int64_t> strides);

/// For each output pixel and tap, the row-major number of the input pixel that it reads, or -1 in the
/// padding. The window must not span the batch or the channels.
Tensor findTappedPixels(Emitter &emit, const Window &window, llvm::ArrayRef<Size> input);
/// The reverse: for each input pixel, the output pixels whose windows hold it, padded with -1.
Tensor findCoveringPixels(Emitter &emit, const Window &window, llvm::ArrayRef<Size> input);
/// [batch, pixels, channels].
Tensor flattenPixels(Tensor x);

Tensor pool(Function function, Tensor x, const Window &window);

} // namespace sluice::lower
