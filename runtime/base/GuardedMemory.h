// The memory of a model that is compiled with `--sanitize address`.
#pragma once

#include <cstdint>

namespace sluice::runtime {

/// Memory between two pages that cannot be touched, as near to the second as kAlignment allows. It starts as
/// NaNs, and so does the gap after it. Null if memory ran out.
void *allocateGuarded(int64_t bytes);

/// Ends the process if something has written to the gap.
void releaseGuarded(void *memory);

} // namespace sluice::runtime
