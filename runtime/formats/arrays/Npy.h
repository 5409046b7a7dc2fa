// NumPy's .npy files. NumPy has no bfloat16, so such a tensor travels as float32.
#pragma once

#include "runtime/base/Result.h"
#include "runtime/formats/arrays/Array.h"

namespace sluice::runtime {

/// Takes versions 1 to 3, either byte order, and C or Fortran order. Strings of type `U` become UTF-8.
Result<Array> parseNpy(std::string_view content);

/// Replaces a regular file whole or not at all.
Outcome writeNpy(const std::string &path, const sluice_tensor &tensor);

} // namespace sluice::runtime
