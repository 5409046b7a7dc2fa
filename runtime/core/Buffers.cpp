#include "runtime/core/Buffers.h"

#include <atomic>

namespace sluice::runtime {

/// Stands just before a buffer's data.
struct alignas(kAlignment) BufferPool::Header {
  std::atomic<int64_t> references = 1;
  int64_t capacity = 0;
  int64_t idleCalls = 0;
  Header *next = nullptr;
};

using Header = BufferPool::Header;

/// Long enough for a cycle over several entries to find its buffers again.
static constexpr int64_t kMostIdleCalls = 64;

static Header *getHeader(void *buffer) { return static_cast<Header *>(buffer) - 1; }

void retainBuffer(void *buffer) { getHeader(buffer)->references.fetch_add(1, std::memory_order_relaxed); }

BufferPool::~BufferPool() {
  while (idle)
    allocator.release(std::exchange(idle, idle->next));
}

void *BufferPool::allocate(int64_t bytes) {
  // Capacities are powers of two, so that a tensor which grows from call to call rarely needs a new buffer.
  // The pages past its end are never touched.
  int64_t capacity = kAlignment;
  while (capacity < bytes)
    capacity *= 2;
  for (Header **link = &idle; *link; link = &(*link)->next) {
    Header *header = *link;
    if (header->capacity != capacity)
      continue;
    *link = header->next;
    header->references.store(1, std::memory_order_relaxed);
    return header + 1;
  }
  void *memory = allocator.allocate(capacity + static_cast<int64_t>(sizeof(Header)));
  return memory ? new (memory) Header{.capacity = capacity} + 1 : nullptr;
}

void BufferPool::release(void *buffer) {
  Header *header = getHeader(buffer);
  if (header->references.fetch_sub(1, std::memory_order_acq_rel) != 1)
    return;
  header->idleCalls = 0;
  header->next = std::exchange(idle, header);
}

void BufferPool::endCall() {
  Header **link = &idle;
  while (Header *header = *link) {
    if (++header->idleCalls > kMostIdleCalls) {
      *link = header->next;
      allocator.release(header);
    } else {
      link = &header->next;
    }
  }
}

} // namespace sluice::runtime
