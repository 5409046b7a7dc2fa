// An array that an op needs while it runs, and that its threads share.
#pragma once

#include "runtime/core/Context.h"

namespace sluice::runtime {

/// It comes from the context's pool, so a repeated call finds its memory ready.
template <typename T>
class Temporary {
public:
  /// If memory has run out, the call has failed and the array is false.
  Temporary(sluice_context &context, int64_t count)
      : pool(context.buffers), items(static_cast<T *>(pool.allocate(count * int64_t{sizeof(T)}))) {
    if (!items)
      context.outOfMemory();
  }
  Temporary(const Temporary &) = delete;
  Temporary &operator=(const Temporary &) = delete;
  ~Temporary() {
    if (items)
      pool.release(items);
  }

  explicit operator bool() const { return items != nullptr; }
  T *data() const { return items; }
  T &operator[](int64_t index) const { return items[index]; }

private:
  BufferPool &pool;
  T *items;
};

} // namespace sluice::runtime
