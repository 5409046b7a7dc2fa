// The only user of libhdf5. That library crashes or hangs on some damaged files, so it runs in a child
// process.
#pragma once

#include "compiler/support/Files.h"

namespace sluice::keras {

/// Gives a verified FlexBuffer, which is a vector with a map for each object of the file:
///
///   path        `/` for the root
///   attributes  a name and then a vector of texts, for each attribute that holds texts
///
/// A dataset has a `problem` too, or else a `dtype` and a `shape`, and one of these:
///
///   offset      where its bytes lie in the file
///   bytes       if they are compressed or in pieces there
///   texts       if it holds strings
llvm::Expected<MappedFile> scanHdf5(llvm::StringRef content);

} // namespace sluice::keras
