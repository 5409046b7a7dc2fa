// Counted buffers, for tensors whose size is found during a call and for those that outlive it in a variable.
#pragma once

#include "runtime/core/Memory.h"

namespace sluice::runtime {

/// Adds a reference to a buffer that a pool made.
void retainBuffer(void *buffer);

/// Recycles buffers for one context. A buffer may end in another pool than it came from, so the pools of an
/// instance share one allocator.
class BufferPool {
public:
  explicit BufferPool(const Allocator &allocator) : allocator(allocator) {}
  BufferPool(const BufferPool &) = delete;
  BufferPool &operator=(const BufferPool &) = delete;
  ~BufferPool();

  /// A buffer with one reference, or null if memory ran out.
  void *allocate(int64_t bytes);
  /// Drops a reference, and keeps the buffer if that was the last one.
  void release(void *buffer);
  /// Ends a call. Buffers that many calls in a row had no use for are freed.
  void endCall();

  struct Header;

private:
  const Allocator &allocator;
  Header *idle = nullptr;
};

} // namespace sluice::runtime
