// Draws the classes that a sampled loss looks at.
#include "runtime/ops/CandidateKinds.h"
#include "runtime/ops/Draws.h"
#include "runtime/ops/Temporary.h"

#include <algorithm>
#include <bit>

using namespace sluice::runtime;

static int64_t drawCandidate(const Call &call, Philox &stream) {
  auto range = static_cast<uint64_t>(call.integer(2));
  if (call.integer(3) & kLogUniform) {
    double power = std::exp(drawUniform<double>(stream) * std::log1p(static_cast<double>(range)));
    return static_cast<int64_t>((static_cast<uint64_t>(power) - 1) % range);
  }
  std::span<const float> chances = call.input<float>(4);
  if (chances.empty()) {
    uint64_t low = stream.nextWord();
    return static_cast<int64_t>((uint64_t{stream.nextWord()} << 32 | low) % range);
  }
  float coin = drawUniform<float>(stream);
  auto column = static_cast<int64_t>(stream.nextWord() % range);
  return coin < chances[column] ? column : call.input<int64_t>(5)[column];
}

/// After the key and the counter, it takes the number of classes, CandidateFlags, and the f32 chances and the
/// aliases of Walker's method, which may be empty. Gives the classes, and how many draws they took.
SLUICE_OP(draw_candidates) {
  Philox stream = getStream(call);
  std::span<int64_t> chosen = call.output<int64_t>(0);
  auto slots = static_cast<int64_t>(std::bit_ceil(2 * chosen.size()));
  Temporary<int64_t> seen(call.context, slots);
  if (!seen)
    return false;
  std::fill_n(seen.data(), slots, -1);
  auto isNew = [&](int64_t candidate) {
    auto slot =
        static_cast<int64_t>(static_cast<uint64_t>(candidate) * 0x9e3779b97f4a7c15 >> 32) & (slots - 1);
    while (seen[slot] >= 0 && seen[slot] != candidate)
      slot = (slot + 1) & (slots - 1);
    return std::exchange(seen[slot], candidate) < 0;
  };
  int64_t draws = 0;
  for (int64_t &candidate : chosen) {
    do {
      candidate = drawCandidate(call, stream);
      ++draws;
    } while ((call.integer(3) & kUniqueCandidates) && !isNew(candidate));
  }
  call.output<int64_t>(1).front() = draws;
  return true;
}
