// Names what a user has given in place of a model, and the way forward.
#pragma once

#include "llvm/Support/Error.h"

namespace sluice {

/// Goes on from a file's name, as in "is an archive; unpack it". Empty if the content is of no known kind.
llvm::StringRef recognizeOtherFile(llvm::StringRef content);

/// An error if the file stands in for the real one, as a Git LFS pointer or a web page does.
llvm::Error refuseStandIn(llvm::StringRef path);

/// The error for a folder without a saved_model.pb, which names the models that it does hold.
llvm::Error explainFolder(llvm::StringRef folder);

} // namespace sluice
