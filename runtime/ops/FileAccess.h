// Keeps a graph that makes up the names of files away from those that it has not been granted.
#pragma once

#include "runtime/base/Files.h"
#include "runtime/ops/Call.h"

namespace sluice::runtime {

/// The op's input `folders` lists the folders whose files it may open, after `..` and links have been
/// followed. It may also open a file whose name starts with an input of the call, and has no `..` after that.
/// An empty list allows every file. Each fails the call with PERMISSION_DENIED.
bool checkMayRead(Call &call, int64_t folders, const Path &path);
bool checkMayWrite(Call &call, int64_t folders, const Path &path);

} // namespace sluice::runtime
