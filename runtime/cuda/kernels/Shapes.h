// What the runtime's kernels and the code that launches them agree on. NVRTC reads this too.
#pragma once

namespace sluice::runtime::cuda {

inline constexpr int kBlockThreads = 256;

/// A block sorts one tile. Short rows get a single warp.
inline constexpr int kItemsInThread = 8;
inline constexpr int kTileItems = kBlockThreads * kItemsInThread;
inline constexpr int kSmallTileThreads = 32;
inline constexpr int kSmallTileItems = kSmallTileThreads * kItemsInThread;

} // namespace sluice::runtime::cuda
