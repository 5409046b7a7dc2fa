// NumPy's .npz archives: zip files of .npy files.
#pragma once

#include "runtime/main/Array.h"
#include "runtime/main/Result.h"

namespace sluice::runtime {

/// With `takesOnlyOne`, an archive of one array gives that whatever its name. A compressed one needs zlib.
Result<Array> parseNpz(std::string_view content, std::string_view key, bool takesOnlyOne);

} // namespace sluice::runtime
