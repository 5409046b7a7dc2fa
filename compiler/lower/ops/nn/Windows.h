// Reads the windows of convolutions and pools from their nodes.
#pragma once

#include "compiler/lower/Node.h"
#include "compiler/lower/formulas/Windows.h"

namespace sluice::lower {

/// Where `data_format` puts the channels of a tensor of `rank`. Inside Sluice they are always last.
int64_t getChannelAxis(const Node &node, int64_t rank);

WindowOptions readWindowOptions(const Node &node);

/// The lowest finite number of the node's output type, from which TensorFlow starts to look for the largest.
Tensor getLowest(Node &node);

} // namespace sluice::lower
