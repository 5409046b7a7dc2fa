#include "runtime/core/Buffers.h"

#include "sluice_rt.h"

#include <algorithm>
#include <atomic>
#include <bit>

namespace sluice::runtime {

/// Stands just before a buffer's data.
struct alignas(kAlignment) BufferPool::Header {
  std::atomic<int64_t> references = 1;
  int sizeClass = 0;
  Finalizer *finalizer = nullptr;
  Header *next = nullptr;
};

using Header = BufferPool::Header;

/// Long enough for a cycle over several entries to find its buffers again.
static constexpr int64_t kCallsBetweenTrims = 64;

static Header *getHeader(const void *buffer) { return static_cast<Header *>(const_cast<void *>(buffer)) - 1; }

/// Capacities are powers of two, so that a tensor which grows from call to call rarely needs a new buffer.
/// The pages past its end are never touched.
static int getSizeClass(int64_t bytes) {
  return std::bit_width<uint64_t>(std::clamp(bytes, kAlignment, SLUICE_TOO_MANY_BYTES) - 1);
}

void retainBuffer(void *buffer) { getHeader(buffer)->references.fetch_add(1, std::memory_order_relaxed); }

int64_t countReferences(const void *buffer) {
  return getHeader(buffer)->references.load(std::memory_order_acquire);
}

BufferPool::~BufferPool() {
  for (SizeClass &buffers : classes)
    while (buffers.idle)
      allocator.release(takeIdle(buffers));
}

Header *BufferPool::takeIdle(SizeClass &buffers) {
  buffers.unused = std::min(buffers.unused, --buffers.idleCount);
  return std::exchange(buffers.idle, buffers.idle->next);
}

void *BufferPool::makeBuffer(int sizeClass) {
  void *memory = allocator.allocate((int64_t{1} << sizeClass) + static_cast<int64_t>(sizeof(Header)));
  return memory ? new (memory) Header{.sizeClass = sizeClass} + 1 : nullptr;
}

void *BufferPool::allocate(int64_t bytes, Finalizer *finalizer) {
  int sizeClass = getSizeClass(bytes);
  void *buffer = classes[sizeClass].idle ? takeIdle(classes[sizeClass]) + 1 : makeBuffer(sizeClass);
  if (buffer) {
    getHeader(buffer)->references.store(1, std::memory_order_relaxed);
    getHeader(buffer)->finalizer = finalizer;
  }
  return buffer;
}

void BufferPool::release(void *buffer) {
  Header *header = getHeader(buffer);
  // The only holder needs no atomic update, since nobody else can add a reference.
  if (countReferences(buffer) != 1 && header->references.fetch_sub(1, std::memory_order_acq_rel) != 1)
    return;
  if (header->finalizer)
    header->finalizer(buffer, *this);
  SizeClass &buffers = classes[header->sizeClass];
  header->next = std::exchange(buffers.idle, header);
  ++buffers.idleCount;
}

bool BufferPool::reserve(int64_t bytes) {
  void *buffer = makeBuffer(getSizeClass(bytes));
  if (!buffer)
    return false;
  ++classes[getSizeClass(bytes)].reserved;
  release(buffer);
  return true;
}

void BufferPool::endCall() {
  if (++calls % kCallsBetweenTrims != 0)
    return;
  for (SizeClass &buffers : classes) {
    while (buffers.unused > buffers.reserved) {
      int64_t rest = buffers.unused - 1;
      allocator.release(takeIdle(buffers));
      buffers.unused = rest;
    }
    buffers.unused = buffers.idleCount;
  }
}

} // namespace sluice::runtime
