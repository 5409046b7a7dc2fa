// The signals that ask a run to stop: SIGINT, SIGTERM and SIGHUP.
#pragma once

namespace sluice::runtime {

/// Lets them end the process, but not leave a temporary file behind.
void stopAtOnceOnSignals();
/// Makes them only set `getStopSignal`, except for a second Ctrl-C.
void stopGentlyOnSignals();
/// 0 if none has come.
int getStopSignal();

} // namespace sluice::runtime
