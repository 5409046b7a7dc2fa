// How many threads can run at once.
#pragma once

#include <cstdint>

namespace sluice::runtime {

/// The processors that this process may run on, or fewer if its control group has less time than they give.
int32_t countProcessors();

/// The least quota, in whole processors rounded up, of the process's control group and those above it; 0 if
/// there is none. `membership` is a file like /proc/self/cgroup, and `mounts` a folder like /sys/fs/cgroup.
int32_t readProcessorQuota(const char *membership, const char *mounts);

} // namespace sluice::runtime
