// Resizing and cropping. The images have their channels last, and a size is a vector of a height and a width.
#pragma once

#include "compiler/frontend/keras/Call.h"

namespace sluice::keras {

Tensor getImageSize(Tensor images);
Tensor resize(Call &call, Tensor images, Tensor size, llvm::StringRef method, bool antialiases = false);
/// The greatest part around the centre that has the aspect ratio of `size`, resized to that.
Tensor cropAndResize(Call &call, Tensor images, Tensor size);
/// The part of that size at the place that `choose` gives, from the room that there is. Images that are too
/// small get `cropAndResize`.
Tensor cropTo(Call &call, Tensor images, Tensor size, llvm::function_ref<Tensor(Tensor room)> choose);
/// The options `height` and `width`.
Tensor getTargetSize(Call &call);

} // namespace sluice::keras
