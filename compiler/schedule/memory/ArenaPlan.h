// Places buffers in one block of memory, given when each comes and goes.
#pragma once

#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace sluice {

struct ArenaLayout {
  struct Placement {
    int64_t offset = 0;
    /// The buffers that last held these bytes.
    llvm::SmallVector<size_t> previous;
  };

  /// By the buffer's number.
  std::vector<Placement> placements;
  int64_t bytes = 0;
};

class ArenaPlan {
public:
  /// Returns the buffer's number. They count from 0.
  size_t allocate(int64_t bytes);
  void release(size_t buffer);

  /// The smallest of several layouts.
  ArenaLayout layOut() const;
  /// For buffers whose sizes are known only up to a factor. Each slot lists, in order, those that take turns
  /// in it. None may be empty.
  std::vector<llvm::SmallVector<size_t>> shareSlots() const;
  /// The most bytes that are in use at once, which no layout can go below.
  int64_t getLiveBytes() const;

private:
  using Offsets = std::vector<int64_t>;
  using Neighbours = std::vector<llvm::SmallVector<size_t>>;

  struct Event {
    size_t buffer;
    bool isRelease;
  };

  std::vector<size_t> orderBySize() const;
  int64_t countNeighbourPairs() const;
  Offsets placeAsTheyCome() const;
  Neighbours findNeighbours() const;
  Offsets placeInOrder(const std::vector<size_t> &order, const Neighbours &neighbours) const;
  Offsets placeLargestFirst(int64_t goal) const;
  int64_t getEnd(const Offsets &offsets) const;

  std::vector<int64_t> sizes;
  std::vector<Event> events;
};

} // namespace sluice
