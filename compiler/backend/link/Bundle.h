// The files that programs are linked from, which the compiler carries for each architecture: the runtime, the
// libraries of some ops, and glibc, both whole and as stubs with the versions of 2.28. runtime/bundle/ makes
// them.
#pragma once

#include "compiler/backend/Target.h"

namespace sluice {

llvm::StringRef getBundledFile(Architecture architecture, llvm::StringRef name);

} // namespace sluice
