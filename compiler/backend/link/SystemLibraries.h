// Stand-ins for the C library to link with, so that the output also runs where that is older.
#pragma once

#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace sluice {

/// The name of a shared library, and an ELF file with only its symbols.
struct LibraryStub {
  std::string name;
  std::string content;
};

/// They give each symbol the version and the library that it had in glibc 2.28. A symbol that came later,
/// which only a user's own object can need, keeps its version.
llvm::Expected<std::vector<LibraryStub>> makeSystemStubs();

} // namespace sluice
