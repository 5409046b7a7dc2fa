// Memory for many small things that all end together.
#pragma once

#include "runtime/core/Memory.h"

#include <string_view>

namespace sluice::runtime {

class Arena {
public:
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

  /// Forgets the contents but keeps the memory, so that the same requests then need no new memory.
  void clear();
  void swap(Arena &other) noexcept;

private:
  struct Chunk {
    Chunk *next;
    int64_t capacity;
  };

  const Allocator &allocator;
  Chunk *first = nullptr;
  Chunk *current = nullptr;
  int64_t used = 0;
};

} // namespace sluice::runtime
