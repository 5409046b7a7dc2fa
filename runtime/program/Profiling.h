// The profile of an executable that was compiled with `--profile`.
#pragma once

#include "runtime/base/Result.h"
#include "sluice.h"

namespace sluice::runtime {

/// Prints the table to the standard error, and writes the trace. Only the code of a profiled model brings
/// this into a program; in others it is null.
[[gnu::weak]] Outcome finishProfile(sluice_instance &instance, const std::string &tracePath);

} // namespace sluice::runtime
