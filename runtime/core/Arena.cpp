#include "runtime/core/Arena.h"

#include <algorithm>

namespace sluice::runtime {

static constexpr int64_t kLeastChunkBytes = 16 << 10;

Arena::~Arena() {
  while (first)
    allocator.release(std::exchange(first, first->next));
}

char *Arena::allocate(int64_t bytes) {
  bytes = (bytes + 7) / 8 * 8;
  if (!current || bytes > current->capacity - used) {
    Chunk *&next = current ? current->next : first;
    if (next && next->capacity < bytes)
      allocator.release(std::exchange(next, next->next));
    if (!next || next->capacity < bytes) {
      int64_t capacity = std::max(bytes, kLeastChunkBytes);
      void *memory = allocator.allocate(capacity + static_cast<int64_t>(sizeof(Chunk)));
      if (!memory)
        return nullptr;
      next = new (memory) Chunk{next, capacity};
    }
    current = next;
    used = 0;
  }
  return reinterpret_cast<char *>(current + 1) + std::exchange(used, used + bytes);
}

const char *Arena::copy(std::string_view text) {
  char *memory = allocate(std::ssize(text) + 1);
  if (memory)
    *std::ranges::copy(text, memory).out = '\0';
  return memory;
}

void Arena::clear() { current = nullptr; }

void Arena::swap(Arena &other) noexcept {
  std::swap(first, other.first);
  std::swap(current, other.current);
  std::swap(used, other.used);
}

} // namespace sluice::runtime
