// Makes the calls of a command line on one instance.
#pragma once

#include "runtime/program/Calls.h"

namespace sluice::runtime {

struct Ending {
  /// With several processes, all have the same.
  Outcome problem;
  /// The signal that has cut the run short, or 0.
  int signal = 0;
};

Ending runCalls(sluice_instance &instance, const ProgramArguments &arguments,
                std::span<const PlannedCall> calls);

/// Tells the other processes of a problem that only this one has had, or hears of theirs.
Outcome shareOutcome(sluice_instance &instance, Outcome own);

} // namespace sluice::runtime
