// Places buffers in one block of memory, as they come and go.
#pragma once

#include "llvm/ADT/SmallVector.h"

#include <map>
#include <set>

namespace sluice {

/// Best fit among the free gaps, in O(log n) for each buffer. Buffers are numbered by the caller.
class ArenaPlan {
public:
  struct Placement {
    int64_t offset;
    /// The buffers that last held these bytes.
    llvm::SmallVector<size_t> previous;
  };

  Placement allocate(size_t buffer, int64_t bytes);
  void release(int64_t offset, int64_t bytes);
  int64_t getSize() const { return size; }

private:
  struct Tenant {
    int64_t end;
    size_t buffer;
  };

  int64_t takeGap(int64_t bytes);
  void addGap(int64_t offset, int64_t bytes);
  int64_t removeGap(std::map<int64_t, int64_t>::iterator gap);
  llvm::SmallVector<size_t> moveIn(size_t buffer, int64_t begin, int64_t end);

  int64_t size = 0;
  std::map<int64_t, int64_t> gapsByOffset;
  std::set<std::pair<int64_t, int64_t>> gapsBySize;
  /// The latest buffer in each stretch of the arena, by offset.
  std::map<int64_t, Tenant> tenants;
};

} // namespace sluice
