#include "runtime/base/Arena.h"

#include <algorithm>
#include <functional>

namespace sluice::runtime {

static constexpr int64_t kLeastChunkBytes = 16 << 10;

struct Arena::Chunk {
  char *getData() { return reinterpret_cast<char *>(this + 1); }

  Chunk *next;
  int64_t capacity;
};

Arena::~Arena() { releaseChunks(); }

void Arena::releaseChunks() {
  while (first)
    allocator.release(std::exchange(first, first->next));
  end = {};
}

char *Arena::allocate(int64_t bytes) {
  bytes = (bytes + 7) / 8 * 8;
  if (!end.chunk || bytes > end.chunk->capacity - end.used) {
    Chunk *&next = end.chunk ? end.chunk->next : first;
    if (next && next->capacity < bytes)
      allocator.release(std::exchange(next, next->next));
    if (!next || next->capacity < bytes) {
      // Growing chunks are few, so that `hasMadeSince` can ask each.
      int64_t capacity = std::max({bytes, kLeastChunkBytes, end.bytes / 4});
      void *memory = allocator.allocate(capacity + static_cast<int64_t>(sizeof(Chunk)));
      if (!memory)
        return nullptr;
      next = new (memory) Chunk{next, capacity};
    }
    end = {.chunk = next, .used = 0, .bytes = end.bytes};
  }
  end.bytes += bytes;
  demand.note(end.bytes);
  return end.chunk->getData() + std::exchange(end.used, end.used + bytes);
}

const char *Arena::copy(std::string_view text) {
  char *memory = allocate(std::ssize(text) + 1);
  if (memory)
    *std::ranges::copy(text, memory).out = '\0';
  return memory;
}

bool Arena::hasMadeSince(Mark mark, const void *address) const {
  std::less<> isBefore;
  for (Chunk *chunk = mark.chunk ? mark.chunk : first; end.chunk && chunk != end.chunk->next;
       chunk = chunk->next)
    if (!isBefore(address, chunk->getData() + (chunk == mark.chunk ? mark.used : 0)) &&
        isBefore(address, chunk->getData() + chunk->capacity))
      return true;
  return false;
}

void Arena::trim() {
  int64_t capacity = 0;
  for (const Chunk *chunk = first; chunk; chunk = chunk->next)
    capacity += chunk->capacity;
  if (demand.isFarBelow(capacity))
    releaseChunks();
}

void Arena::swap(Arena &other) noexcept {
  std::swap(first, other.first);
  std::swap(end, other.end);
  std::swap(demand, other.demand);
}

} // namespace sluice::runtime
