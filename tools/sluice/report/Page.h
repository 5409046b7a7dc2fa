// `--report F.html`: one page without scripts or links to other files.
#pragma once

#include "compiler/pipeline/Options.h"

namespace sluice {

/// The module is scheduled. `devices` is text about its placement, or empty.
llvm::Error writePage(mlir::ModuleOp module, const Options &options, llvm::StringRef devices);

} // namespace sluice
