// Where a random op takes its numbers from. Each node that has seeds owns a stream, whose position is a
// variable that all entries share.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

/// TensorFlow sets this many blocks aside for each value, although most ops use far fewer.
inline constexpr int64_t kBlocksPerValue = 256;

/// The key and the counter, as the runtime takes them. Empty after an error.
using Stream = Tensors;

/// Gives the node's own stream where it stands, and moves it on.
Stream advance(Node &node, Size blocks);
/// The node's own stream at a position.
Stream getOwnStream(Node &node, Size position);
/// The stream of the input `seed`.
Stream mixSeeds(Node &node);
/// Gives the three words of the `tf.random.Generator` that is input 0, and moves its counter on.
Tensor advanceGenerator(Node &node, Size blocks);

/// Whichever of these the op has. One with a state moves on.
Stream getStream(Node &node, Size blocks);

} // namespace sluice::lower
