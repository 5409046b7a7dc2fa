// Makes the calls of a command line on one instance.
#pragma once

#include "runtime/main/Calls.h"

namespace sluice::runtime {

Outcome runCalls(sluice_instance &instance, const ProgramArguments &arguments,
                 std::span<const PlannedCall> calls);

} // namespace sluice::runtime
