#include "runtime/base/GuardedMemory.h"

#include "runtime/base/Memory.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <sys/mman.h>

namespace sluice::runtime {

static constexpr int64_t kPageBytes = 4096;
static constexpr char kPoison = -1;

/// The size is kept in the word before the memory.
static int64_t countUsableBytes(int64_t bytes) {
  return (alignUp(bytes) + kAlignment + kPageBytes - 1) / kPageBytes * kPageBytes;
}

void *allocateGuarded(int64_t bytes) {
  int64_t usable = countUsableBytes(bytes);
  void *mapping = mmap(nullptr, usable + 2 * kPageBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  char *first = static_cast<char *>(mapping) + kPageBytes;
  if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, usable + 2 * kPageBytes);
    return nullptr;
  }
  char *memory = first + usable - alignUp(bytes);
  std::memcpy(memory - sizeof bytes, &bytes, sizeof bytes);
  return std::memset(memory, kPoison, alignUp(bytes));
}

void releaseGuarded(void *memory) {
  auto *start = static_cast<char *>(memory);
  int64_t bytes = 0;
  std::memcpy(&bytes, start - sizeof bytes, sizeof bytes);
  char *end = start + alignUp(bytes);
  if (std::any_of(start + bytes, end, [](char byte) { return byte != kPoison; })) {
    std::fprintf(stderr, "error: --sanitize address: a write past the end of %" PRId64 " bytes\n", bytes);
    std::abort();
  }
  int64_t usable = countUsableBytes(bytes);
  munmap(end - usable - kPageBytes, usable + 2 * kPageBytes);
}

} // namespace sluice::runtime
