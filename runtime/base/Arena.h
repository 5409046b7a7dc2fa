// Memory for many small things that all end together.
#pragma once

#include "runtime/base/Demand.h"
#include "runtime/base/Memory.h"

#include <string_view>

namespace sluice::runtime {

class Arena {
  struct Chunk;

public:
  /// How far it is filled.
  struct Mark {
    Chunk *chunk = nullptr;
    /// Of that chunk.
    int64_t used = 0;
    int64_t bytes = 0;
  };

  explicit Arena(const Allocator &allocator) : allocator(allocator) {}
  Arena(const Arena &) = delete;
  Arena &operator=(const Arena &) = delete;
  ~Arena();

  /// Aligned to eight bytes. Null if memory ran out.
  char *allocate(int64_t bytes);

  template <typename T>
  T *copy(const T *items, int64_t count) {
    char *memory = allocate(count * static_cast<int64_t>(sizeof(T)));
    if (memory && count > 0)
      std::memcpy(memory, items, count * sizeof(T));
    return reinterpret_cast<T *>(memory);
  }

  /// With a final zero.
  const char *copy(std::string_view text);

  Mark getMark() const { return end; }
  int64_t countBytes() const { return end.bytes; }
  bool hasMadeSince(Mark mark, const void *address) const;
  /// Forgets the later contents but keeps the memory, so that the same requests then need no new memory.
  void rewind(Mark mark) { end = mark; }
  void clear() { rewind({}); }
  /// Frees its memory, and the contents, if it is far larger than it has had to be since the last time.
  void trim();
  void swap(Arena &other) noexcept;

private:
  void releaseChunks();

  const Allocator &allocator;
  Chunk *first = nullptr;
  Mark end;
  Demand demand;
};

} // namespace sluice::runtime
