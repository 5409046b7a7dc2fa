// Runs a kernel: one block after another, and within a block each warp up to the next barrier.
#pragma once

#include "test/cuda-stand-in/Device.h"
#include "test/cuda-stand-in/ptx/Program.h"

#include <bit>

namespace stand_in::ptx {

enum class Space : uint8_t { Generic, Global, Shared, Local, Parameter };

/// Where a space lies among generic addresses.
constexpr uint64_t getWindow(Space space) {
  return space == Space::Shared || space == Space::Local ? static_cast<uint64_t>(space) << 56 : 0;
}

/// The shared memory of a block. It finds accesses by two warps that no barrier separates.
class SharedMemory {
public:
  void reset(size_t size);
  void passBarrier() { ++epoch; }
  char *access(uint64_t address, size_t count, unsigned warp, bool writes);

private:
  struct History {
    uint32_t epoch = 0;
    /// One bit for each warp.
    uint32_t readers = 0;
    uint32_t writers = 0;
  };

  std::vector<char> bytes;
  std::vector<History> histories;
  uint32_t epoch = 0;
};

struct Warp {
  Lanes &operator[](Slot slot) { return slots[slot]; }
  /// Checks the bounds, and that the address is a multiple of `bytes`.
  char *access(Space space, uint64_t address, size_t bytes, unsigned lane, bool writes);

  unsigned number = 0;
  std::vector<Lanes> slots;
  std::array<std::vector<char>, kLanes> local;
  SharedMemory *shared = nullptr;
  std::vector<char> *arguments = nullptr;
  /// The next access is likely to be there too.
  Allocation recent;
};

template <typename Visit>
void forEachLane(Mask mask, Visit visit) {
  if (mask == ~Mask{0})
    for (unsigned lane = 0; lane < kLanes; ++lane)
      visit(lane);
  else
    for (; mask != 0; mask &= mask - 1)
      visit(std::countr_zero(mask));
}

void run(const Kernel &kernel, unsigned blocks, unsigned threads, std::vector<char> arguments);

} // namespace stand_in::ptx
