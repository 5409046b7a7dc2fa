// The variables of an instance as a checkpoint.
#pragma once

#include "sluice.h"

namespace sluice::runtime {

/// Also writes what the compiled and the restored checkpoint held beside the variables.
sluice_status saveInstance(sluice_instance &instance, const char *prefix);

/// After a failure the instance is as it was.
/// With `rewinds`, it leaves the place in the data alone.
sluice_status restoreInstance(sluice_instance &instance, const char *path, bool rewinds = false);

} // namespace sluice::runtime
