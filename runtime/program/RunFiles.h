// The files that a command line reads and writes, and the checks on them before the first call.
#pragma once

#include "runtime/program/Calls.h"

namespace sluice::runtime {

/// Where the state goes if a call fails.
std::string getFailedPrefix(const std::string &prefix);
std::string getTracePath(const ProgramArguments &arguments);

/// Those of `--output`, `--log` and `--trace`.
std::vector<std::string> listOutputFiles(const ProgramArguments &arguments);
/// The files of the checkpoint under `prefix` that exist, and those that a save may write.
std::vector<std::string> listCheckpointFiles(const std::string &prefix);

/// Refuses an output that would replace an input, a file of a checkpoint or another output. From then on, an
/// op cannot open a file that an output is going to replace.
Outcome checkFilesAreApart(const ProgramArguments &arguments, std::span<const PlannedCall> calls);
/// Whether each input file is there, unless an earlier call writes it.
Outcome checkInputFiles(std::span<const PlannedCall> calls);
/// Whether all that the run writes, but its checkpoint, can be written.
Outcome checkOutputFiles(const ProgramArguments &arguments);

/// Whether the last call's inputs are values, or regular files that none of the others writes.
bool canReadAhead(std::span<const PlannedCall> calls);

} // namespace sluice::runtime
