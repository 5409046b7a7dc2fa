// What a compiled executable does with its command line.
#pragma once

#include "sluice_rt.h"

namespace sluice::runtime {

/// Returns the exit status: 0, 1 after a failure, or 2 for wrong flags.
int runProgram(const sluice_model &model, int argc, const char *const *argv);

} // namespace sluice::runtime
