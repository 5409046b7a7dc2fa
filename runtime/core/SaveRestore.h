// The variables of an instance as a checkpoint.
#pragma once

#include "sluice.h"

namespace sluice::runtime {

/// Makes the folder of `prefix`, and fails for the reasons that a save would, as far as they are known by
/// now.
sluice_status prepareSave(const sluice_instance &instance, const char *prefix);

/// Also writes what the compiled and the restored checkpoint held beside the variables. With `becomesLatest`,
/// the folder's state file then names it.
sluice_status saveInstance(sluice_instance &instance, const char *prefix, bool becomesLatest = true);

/// After a failure the instance is as it was. After a success, the last error is empty, or lists the state
/// that the checkpoint lacks. With `rewinds`, it leaves the place in the data alone.
sluice_status restoreInstance(sluice_instance &instance, const char *path, bool rewinds = false);

} // namespace sluice::runtime
