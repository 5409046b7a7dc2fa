// Measures what the machine can do, to compare kernels with.
#pragma once

#include "runtime/core/ThreadPool.h"
#include "runtime/program/Profile.h"

namespace sluice::runtime {

/// The best of several short trials on all threads of the pool, with the processor's widest vectors.
Peak measurePeak(ThreadPool &threads);

} // namespace sluice::runtime
