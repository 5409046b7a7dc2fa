// Counted buffers, for tensors whose size is found during a call and for those that outlive it in a variable.
#pragma once

#include "runtime/base/Device.h"
#include "runtime/base/Memory.h"

namespace sluice::runtime {

class BufferPool;

/// Adds a reference to a buffer that a pool made.
void retainBuffer(void *buffer);
int64_t countReferences(const void *buffer);

/// Such a buffer holds only the address of its data.
bool isOnDevice(const void *buffer);
inline void *getData(void *buffer) {
  return buffer && isOnDevice(buffer) ? *static_cast<void **>(buffer) : buffer;
}

/// Runs when a buffer's last reference is dropped, to drop those that the buffer holds.
using Finalizer = void(void *buffer, BufferPool &pool);

/// Recycles buffers for one context. A buffer may end in another pool than it came from, so the pools of an
/// instance share one allocator. If that is guarded, each buffer has its exact size and is used once.
class BufferPool {
public:
  explicit BufferPool(const Allocator &allocator) : allocator(allocator) {}
  BufferPool(const BufferPool &) = delete;
  BufferPool &operator=(const BufferPool &) = delete;
  ~BufferPool();

  /// A buffer with one reference, or null if memory ran out.
  void *allocate(int64_t bytes, Finalizer *finalizer = nullptr);
  void *allocate(int64_t bytes, sluice_device &device);
  /// Whether the data of a buffer on the host may grow to `bytes` where it is.
  bool hasRoom(const void *buffer, int64_t bytes) const;
  /// Drops a reference, and keeps the buffer if that was the last one.
  void release(void *buffer);
  /// Adds an idle buffer, and from now on keeps one more of its size however long it is idle.
  [[nodiscard]] bool reserve(int64_t bytes);
  void endCall();
  /// Frees the buffers that have been idle since the last time.
  void trim();
  /// The device must have done its work.
  void freeIdleOnDevice();

  struct Header;

private:
  /// The buffers of one capacity.
  struct SizeClass {
    Header *idle = nullptr;
    int64_t idleCount = 0;
    /// The least `idleCount` since the pool was last trimmed.
    int64_t unused = 0;
    int64_t reserved = 0;
  };

  void *makeBuffer(int64_t bytes);
  Header *takeIdle(SizeClass &buffers);
  void freeIdle(SizeClass &buffers);
  void trim(SizeClass &buffers);

  const Allocator &allocator;
  SizeClass classes[64];
  /// Four for each power of two, since a GPU has no pages that cost nothing until they are touched.
  SizeClass deviceClasses[4 * 48];
  bool usesDevice = false;
};

} // namespace sluice::runtime
