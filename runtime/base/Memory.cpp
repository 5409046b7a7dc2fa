#include "runtime/base/Memory.h"

#include "runtime/base/Error.h"
#include "runtime/base/GuardedMemory.h"
#include "sluice_rt.h"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>

namespace sluice::runtime {

void *Allocator::allocate(int64_t bytes) const {
  if (bytes < 0 || bytes >= SLUICE_TOO_MANY_BYTES) {
    fail(SLUICE_RESOURCE_EXHAUSTED, Message().append("a tensor is too large for any memory"));
    return nullptr;
  }
  size_t size = std::max(alignUp(bytes), kAlignment);
  void *memory = nullptr;
  if (functions.allocate)
    memory = functions.allocate(functions.user, size, kAlignment);
  else
    memory = guards ? allocateGuarded(bytes) : std::aligned_alloc(kAlignment, size);
  if (!memory)
    fail(SLUICE_RESOURCE_EXHAUSTED, Message().append("cannot allocate %" PRId64 " bytes", bytes));
  return memory;
}

void Allocator::release(void *memory) const {
  if (memory && functions.release)
    functions.release(functions.user, memory);
  else if (memory && guards)
    releaseGuarded(memory);
  else
    std::free(memory);
}

} // namespace sluice::runtime
