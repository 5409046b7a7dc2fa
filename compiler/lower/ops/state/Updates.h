// What the ops that change a variable share.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

/// The present value of the variable at an input, with the status that TensorFlow gives an update of an empty
/// one. Null after an error.
Tensor loadForUpdate(Node &node, size_t input = 0);

/// An op on a ref gives that ref.
Results giveRef(Node &node);

} // namespace sluice::lower
