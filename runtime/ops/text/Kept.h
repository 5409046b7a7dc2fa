// Building a pattern or a tokenizer costs far more than using it once.
#pragma once

#include "runtime/base/Memory.h"

#include <atomic>

namespace sluice::runtime {

/// The first objects that the process builds. An entry never changes once it is set, so threads need no lock.
template <typename T>
class Kept {
public:
  const T *find(const auto &isWanted) const {
    for (const std::atomic<T *> &entry : entries)
      if (T *object = entry.load(); object && isWanted(*object))
        return object;
    return nullptr;
  }

  /// Takes the object over, unless there is no room.
  [[nodiscard]] bool keep(T *object) {
    for (std::atomic<T *> &entry : entries)
      if (T *vacant = nullptr; entry.compare_exchange_strong(vacant, object))
        return true;
    return false;
  }

  void clear() {
    for (std::atomic<T *> &entry : entries)
      if (T *object = entry.exchange(nullptr))
        Allocator().destroy(object);
  }

private:
  std::atomic<T *> entries[64] = {};
};

} // namespace sluice::runtime
