// The files through which a build system talks to the compiler.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace sluice {

/// Replaces each `@FILE` before a `--` by the words in that file, and adds the file to `filesRead`.
llvm::Expected<std::vector<std::string>> expandResponseFiles(llvm::ArrayRef<std::string> words,
                                                             std::vector<std::string> &filesRead);

/// Writes a rule in Make's syntax, with absolute paths.
llvm::Error writeDepfile(llvm::StringRef path, llvm::StringRef output, llvm::ArrayRef<std::string> inputs);

} // namespace sluice
