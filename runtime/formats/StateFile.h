// The text file named `checkpoint`, which says which checkpoint of a folder is the latest.
#pragma once

#include "runtime/base/Files.h"
#include "runtime/base/Memory.h"

namespace sluice::runtime {

/// Makes `prefix` the latest checkpoint of its folder. The file keeps its list of earlier ones.
sluice_status recordLatest(const Path &prefix, const Allocator &allocator);

/// The state file that a save under `prefix` writes.
Path getStatePath(const Path &prefix);

/// `path` is a V2 checkpoint's prefix, one of its files, a state file or their folder, and becomes the
/// prefix.
sluice_status findPrefix(Path &path, const Allocator &allocator);

} // namespace sluice::runtime
