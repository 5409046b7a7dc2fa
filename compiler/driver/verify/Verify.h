// `sluice verify`.
#pragma once

#include "compiler/driver/Options.h"

namespace sluice {

/// Describes the entries to `verify.py`, which takes the place of this process. `flags` are those before
/// `--`.
mlir::LogicalResult verifyModel(const Options &options, llvm::ArrayRef<std::string> flags);

} // namespace sluice
