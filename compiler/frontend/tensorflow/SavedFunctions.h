// What a SavedModel's objects tell about its entries. Both functions edit the file's content before it is
// imported.
#pragma once

#include "compiler/frontend/tensorflow/Schema.pb.h"

namespace sluice {

/// Adds a signature for each `tf.function` of the saved object, and the nodes that call it.
void addFunctionSignatures(schema::MetaGraph &meta);

/// TensorFlow 2 lists the parts of a sparse or ragged input `x` as `x`, `x_1` and so on. This gives them the
/// names that they have in other files.
void nameCompositeInputs(schema::MetaGraph &meta);

} // namespace sluice
