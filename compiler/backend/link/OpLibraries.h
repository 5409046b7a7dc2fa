// Chooses the bundle's libraries for a program. Most models need none but the runtime.
#pragma once

#include "compiler/backend/link/Link.h"

namespace sluice {

struct OpLibraries {
  /// By the ops that these ELF objects call.
  static llvm::Expected<OpLibraries> choose(llvm::ArrayRef<std::string> objects, const LinkOptions &options);

  /// Of the bundle.
  llvm::SmallVector<llvm::StringRef> files;
  /// The runtime uses some libraries only if the linker is asked for these.
  llvm::SmallVector<llvm::StringRef> wantedSymbols;
};

} // namespace sluice
