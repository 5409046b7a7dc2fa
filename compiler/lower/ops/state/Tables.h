// Lookup tables that are filled once.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

/// The keys, their index and the values of the table at an input, which must map strings to i64. Empty after
/// an error.
llvm::SmallVector<Tensor> loadVocabulary(Node &node, size_t input);

} // namespace sluice::lower
