// Reads the windows of convolutions and pools from their nodes.
#pragma once

#include "compiler/lower/Node.h"
#include "compiler/prim/builder/Windows.h"

namespace sluice::lower {

/// Where `data_format` puts the channels of a tensor of `rank`. Inside Sluice they are always last.
int64_t getChannelAxis(const Node &node, int64_t rank);

/// A list with one item for each axis, reordered to have the channels last. Empty after an error.
Axes toChannelsLast(const Node &node, llvm::ArrayRef<int64_t> list, int64_t rank);

/// Applies the node's padding and dilations to an input of `shape`. All lists have the channels last.
std::optional<Window> placeWindow(const Node &node, llvm::ArrayRef<Size> shape, llvm::ArrayRef<int64_t> taps,
                                  llvm::ArrayRef<int64_t> strides);

/// The lowest finite number of the node's output type, from which TensorFlow starts to look for the largest.
Tensor getLowest(Node &node);

} // namespace sluice::lower
