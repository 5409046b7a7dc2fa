// Rewrites the description of a Keras 1 model in the terms of Keras 2.
#pragma once

#include "llvm/Support/JSON.h"

namespace sluice::keras {

/// Early versions of Keras 2 still had some of the old layers, such as `Merge`. Unless `isOfKeras1`, only
/// those change.
void upgradeLayers(llvm::json::Value &model, bool isOfKeras1);

} // namespace sluice::keras
