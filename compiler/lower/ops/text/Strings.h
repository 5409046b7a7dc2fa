// Ops that look into strings. Those that only move them are the same as for numbers.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

/// For numbers and strings alike. They broadcast.
Tensor areEqual(Tensor a, Tensor b);

/// Whether the two inputs of `Equal` or `NotEqual` do not broadcast, and the node gives one scalar for that.
bool areIncomparable(const Node &node);

/// The bytes of the file that an input names: those of the model's asset, if it is one. Null after an error.
Tensor readFile(Node &node, size_t input);

} // namespace sluice::lower
