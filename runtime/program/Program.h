// What a compiled executable does with its command line.
#pragma once

#include "runtime/formats/Usage.h"
#include "sluice_rt.h"

#include <span>

namespace sluice::runtime {

/// Returns the exit status: 0, 1 after a failure, 2 for wrong flags, or 128 plus the signal that has cut the
/// run short.
int runProgram(const sluice_model &model, std::span<const EntryUsage> usage, int argc,
               const char *const *argv);

} // namespace sluice::runtime
