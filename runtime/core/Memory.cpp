#include "runtime/core/Memory.h"

#include "runtime/core/Error.h"
#include "sluice_rt.h"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>

namespace sluice::runtime {

static void *allocateFromLibc(void *, size_t bytes, size_t alignment) {
  return std::aligned_alloc(alignment, bytes);
}

static void releaseToLibc(void *, void *memory) { std::free(memory); }

Allocator::Allocator(const sluice_allocator &host)
    : functions(host.allocate ? host : sluice_allocator{allocateFromLibc, releaseToLibc, nullptr}) {}

void *Allocator::allocate(int64_t bytes) const {
  if (bytes < 0 || bytes >= SLUICE_TOO_MANY_BYTES) {
    fail(SLUICE_RESOURCE_EXHAUSTED, Message().append("a tensor is too large for any memory"));
    return nullptr;
  }
  void *memory = functions.allocate(functions.user, std::max(alignUp(bytes), kAlignment), kAlignment);
  if (!memory)
    fail(SLUICE_RESOURCE_EXHAUSTED, Message().append("cannot allocate %" PRId64 " bytes", bytes));
  return memory;
}

void Allocator::release(void *memory) const {
  if (memory)
    functions.release(functions.user, memory);
}

} // namespace sluice::runtime
