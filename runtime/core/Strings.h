// Inside a program an element of a string tensor is a handle of eight bytes, which kernels move like any
// number. It is 0 for the empty string. An odd one is twice the offset of a record in the model's constants,
// plus 1. Any other is the address of a record. A record is an int64 length, then the bytes.
#pragma once

#include "runtime/base/Arena.h"
#include "runtime/core/Buffers.h"
#include "sluice_rt.h"

#include <algorithm>

namespace sluice::runtime {

using StringHandle = uint64_t;

std::string_view getString(const sluice_model &model, StringHandle handle);

/// Starts a record in `arena`, and returns where its bytes go. Null if memory ran out.
char *allocateString(Arena &arena, int64_t length, StringHandle &handle);
[[nodiscard]] bool makeString(Arena &arena, std::string_view text, StringHandle &handle);

/// A counted buffer with `count` handles and then their records, so that it depends on no other memory.
/// `getText` gives each string by its index. Null if memory ran out.
template <typename GetText>
void *packStrings(BufferPool &pool, int64_t count, GetText getText) {
  auto getWords = [&](int64_t index) { return 1 + (std::ssize(getText(index)) + 7) / 8; };
  int64_t words = count;
  for (int64_t index = 0; index < count; ++index)
    words += getWords(index);
  auto *handles = static_cast<StringHandle *>(pool.allocate(8 * words));
  for (int64_t index = 0, next = count; handles && index < count; next += getWords(index++)) {
    handles[index] = reinterpret_cast<StringHandle>(handles + next);
    handles[next] = getText(index).size();
    std::ranges::copy(getText(index), reinterpret_cast<char *>(handles + next + 1));
  }
  return handles;
}

/// The bytes that `exportStrings` writes.
int64_t countExportedBytes(const sluice_model &model, const StringHandle *handles, int64_t count);
/// Writes a `sluice_string` for each handle, and after them the bytes that they point to.
void exportStrings(const sluice_model &model, const StringHandle *handles, int64_t count, void *memory);

} // namespace sluice::runtime
