// NumPy's .npz archives: zip files of .npy files.
#pragma once

#include "runtime/base/Result.h"
#include "runtime/formats/arrays/Array.h"

namespace sluice::runtime {

/// When the only array of an archive is taken although it has another name.
enum class OnlyArray : uint8_t { Never, IfUnnamed, Always };

/// A compressed archive needs zlib.
Result<Array> parseNpz(std::string_view content, std::string_view key, OnlyArray only);

} // namespace sluice::runtime
