// The binding of zlib, for compressed .npz files.
#pragma once

#include "runtime/platform/Library.h"

#include <zlib.h>

namespace sluice::runtime {

#define FOR_EACH_ZLIB_FUNCTION(X) X(inflateInit2_) X(inflate) X(inflateEnd)

struct ZlibLibrary {
  FOR_EACH_ZLIB_FUNCTION(SLUICE_DECLARE_FUNCTION) // NOLINT(readability-identifier-naming)
};

/// Null unless the program has the library linked in.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const ZlibLibrary sluice_linked_zlib;

} // namespace sluice::runtime
