// What the compiler tells `draw_candidates`.
#pragma once

#include <cstdint>

namespace sluice::runtime {

enum CandidateFlags : uint8_t { kUniqueCandidates = 1, kLogUniform = 2 };

} // namespace sluice::runtime
