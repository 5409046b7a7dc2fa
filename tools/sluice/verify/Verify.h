// `sluice verify`.
#pragma once

#include "compiler/pipeline/Options.h"

namespace sluice {

/// Describes the entries to `verify.py`, which takes the place of this process. With no entries, it takes
/// those that `sluice inspect` suggests.
mlir::LogicalResult verifyModel(const Options &given);

} // namespace sluice
