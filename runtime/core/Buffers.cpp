#include "runtime/core/Buffers.h"

#include "sluice_rt.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <span>

namespace sluice::runtime {

/// Stands just before a buffer's data.
struct alignas(kAlignment) BufferPool::Header {
  std::atomic<int64_t> references = 1;
  int sizeClass = 0;
  Finalizer *finalizer = nullptr;
  Header *next = nullptr;
  sluice_device *device = nullptr;
};

using Header = BufferPool::Header;

static constexpr int64_t kLeastDeviceBytes = 256;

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

bool isOnDevice(const void *buffer) { return getHeader(buffer)->device != nullptr; }

BufferPool::~BufferPool() {
  for (SizeClass &buffers : classes)
    while (buffers.idle)
      freeIdle(buffers);
  freeIdleOnDevice();
}

void BufferPool::freeIdleOnDevice() {
  for (SizeClass &buffers : deviceClasses)
    while (buffers.idle)
      freeIdle(buffers);
}

void BufferPool::freeIdle(SizeClass &buffers) {
  Header *header = takeIdle(buffers);
  if (header->device)
    header->device->release(getData(header + 1));
  allocator.release(header);
}

Header *BufferPool::takeIdle(SizeClass &buffers) {
  buffers.unused = std::min(buffers.unused, --buffers.idleCount);
  return std::exchange(buffers.idle, buffers.idle->next);
}

void *BufferPool::makeBuffer(int64_t bytes) {
  int sizeClass = getSizeClass(bytes);
  int64_t capacity = allocator.isGuarded() ? std::min(bytes, SLUICE_TOO_MANY_BYTES) : int64_t{1} << sizeClass;
  void *memory = allocator.allocate(capacity + static_cast<int64_t>(sizeof(Header)));
  return memory ? new (memory) Header{.sizeClass = sizeClass} + 1 : nullptr;
}

void *BufferPool::allocate(int64_t bytes, Finalizer *finalizer) {
  int sizeClass = getSizeClass(bytes);
  void *buffer = classes[sizeClass].idle ? takeIdle(classes[sizeClass]) + 1 : makeBuffer(bytes);
  if (buffer) {
    getHeader(buffer)->references.store(1, std::memory_order_relaxed);
    getHeader(buffer)->finalizer = finalizer;
  }
  return buffer;
}

void *BufferPool::allocate(int64_t bytes, sluice_device &device) {
  usesDevice = true;
  // The capacity is 5, 6, 7 or 8 times a power of two.
  int64_t last = std::clamp(bytes, kLeastDeviceBytes, SLUICE_TOO_MANY_BYTES) - 1;
  int power = std::bit_width<uint64_t>(last) - 3;
  int sizeClass = 4 * power + static_cast<int>(last >> power & 3);
  if (deviceClasses[sizeClass].idle) {
    Header *header = takeIdle(deviceClasses[sizeClass]);
    header->references.store(1, std::memory_order_relaxed);
    return header + 1;
  }
  void *memory = allocator.allocate(sizeof(Header) + sizeof(void *));
  void *data = memory ? device.allocate(((last >> power) + 1) << power) : nullptr;
  if (!data) {
    allocator.release(memory);
    return nullptr;
  }
  void *buffer = new (memory) Header{.sizeClass = sizeClass, .device = &device} + 1;
  *static_cast<void **>(buffer) = data;
  return buffer;
}

bool BufferPool::hasRoom(const void *buffer, int64_t bytes) const {
  return !allocator.isGuarded() && getSizeClass(bytes) <= getHeader(buffer)->sizeClass;
}

void BufferPool::release(void *buffer) {
  Header *header = getHeader(buffer);
  // The only holder needs no atomic update, since nobody else can add a reference.
  if (countReferences(buffer) != 1 && header->references.fetch_sub(1, std::memory_order_acq_rel) != 1)
    return;
  if (header->finalizer)
    header->finalizer(buffer, *this);
  if (allocator.isGuarded()) {
    allocator.release(header);
    return;
  }
  SizeClass &buffers = header->device ? deviceClasses[header->sizeClass] : classes[header->sizeClass];
  header->next = std::exchange(buffers.idle, header);
  ++buffers.idleCount;
}

bool BufferPool::reserve(int64_t bytes) {
  void *buffer = makeBuffer(bytes);
  if (!buffer)
    return false;
  ++classes[getSizeClass(bytes)].reserved;
  release(buffer);
  return true;
}

/// Sorts the first `count` of a list by their addresses, and moves `rest` on past them.
static Header *sortByAddress(Header *&rest, int64_t count) {
  if (count == 1) {
    Header *only = std::exchange(rest, rest->next);
    only->next = nullptr;
    return only;
  }
  Header *a = sortByAddress(rest, count / 2);
  Header *b = sortByAddress(rest, count - count / 2);
  Header *sorted = nullptr;
  for (Header **end = &sorted; a || b; end = &(*end)->next) {
    Header *&lower = !b || (a && a < b) ? a : b;
    *end = std::exchange(lower, lower->next);
  }
  return sorted;
}

void BufferPool::trim(SizeClass &buffers) {
  while (buffers.unused > buffers.reserved) {
    int64_t rest = buffers.unused - 1;
    freeIdle(buffers);
    buffers.unused = rest;
  }
  buffers.unused = buffers.idleCount;
}

void BufferPool::endCall() {
  // Equal calls then get equal addresses, so the device can replay their work.
  for (SizeClass &buffers : std::span(deviceClasses, usesDevice ? std::size(deviceClasses) : 0))
    if (Header *unsorted = buffers.idle)
      buffers.idle = sortByAddress(unsorted, buffers.idleCount);
}

void BufferPool::trim() {
  for (SizeClass &buffers : classes)
    trim(buffers);
  for (SizeClass &buffers : deviceClasses)
    trim(buffers);
}

} // namespace sluice::runtime
