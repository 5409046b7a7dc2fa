// `--report`.
#pragma once

#include "compiler/pipeline/Compilation.h"

namespace sluice {

/// Takes a loaded model through the phase `schedule`, and prints or writes what it finds on the way.
mlir::LogicalResult writeReports(Compilation &compilation, const Options &options);

} // namespace sluice
