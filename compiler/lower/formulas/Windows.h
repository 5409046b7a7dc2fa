// Convolutions and pools, in either layout.
#pragma once

#include "compiler/prim/builder/Windows.h"

namespace sluice::lower {

/// Each list has an item for every axis of the input, in the input's own order.
struct WindowOptions {
  /// Where the channels are in a tensor of `rank`. Inside Sluice they are always last.
  int64_t getChannelAxis(int64_t rank) const { return hasChannelsFirst ? 1 : rank - 1; }

  bool hasChannelsFirst = false;
  Axes strides;
  std::optional<Axes> dilations;
  enum class Padding : uint8_t { Valid, Same, Explicit } padding = Padding::Valid;
  /// For `Explicit`.
  Axes paddingsBefore;
  Axes paddingsAfter;
};

/// One of those lists, reordered to have the channels last. Empty after an error.
Axes toChannelsLast(Emitter &emit, const WindowOptions &options, llvm::ArrayRef<int64_t> list, int64_t rank);

/// `shape` and `taps` have the channels last. Empty after an error.
std::optional<Window> placeWindow(Emitter &emit, llvm::ArrayRef<Size> shape, llvm::ArrayRef<int64_t> taps,
                                  const WindowOptions &options);
/// For a filter of the shape [taps..., in, out].
std::optional<Window> placeFilter(Emitter &emit, llvm::ArrayRef<Size> input, llvm::ArrayRef<Size> filter,
                                  const WindowOptions &options);

/// Reports a filter that is empty or has a dynamic size.
bool isStaticFilter(Tensor filter);

/// The channels are last, and any size may be dynamic. The window's taps are not read. Null after an error.
Tensor convolveInGroups(Tensor x, Tensor filter, const Window &window, Size groups);
/// The filter has the input's rank, and its depth tells the number of groups. These give null after an error.
Tensor convolution(Tensor x, Tensor filter, const WindowOptions &options);
/// The filter is [height, width, channels, multiplier].
Tensor depthwiseConvolution(Tensor x, Tensor filter, const WindowOptions &options);
Tensor averagePool(Tensor x, llvm::ArrayRef<int64_t> taps, const WindowOptions &options);
Tensor maxPool(Tensor x, llvm::ArrayRef<int64_t> taps, const WindowOptions &options);

/// Turns a depthwise multiplier into more channels, each with a filter of its own. The channels are last.
Tensor repeatChannels(Tensor x, Size inputs, Size multiplier);
/// For each window, how many of its taps are no padding.
Tensor countTaps(Tensor one, Shape shape, Window window);

} // namespace sluice::lower
