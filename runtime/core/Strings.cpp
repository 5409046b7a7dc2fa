#include "runtime/core/Strings.h"

#include <bit>

namespace sluice::runtime {

std::string_view getString(const sluice_model &model, StringHandle handle) {
  if (handle == 0)
    return "";
  const char *record = handle % 2 == 1 ? model.strings + handle / 2 : std::bit_cast<const char *>(handle);
  size_t length = 0;
  std::memcpy(&length, record, sizeof length);
  return {record + sizeof length, length};
}

char *allocateString(Arena &arena, int64_t length, StringHandle &handle) {
  char *record = arena.allocate(int64_t{sizeof length} + length);
  if (!record)
    return nullptr;
  std::memcpy(record, &length, sizeof length);
  handle = reinterpret_cast<StringHandle>(record);
  return record + sizeof length;
}

bool makeString(Arena &arena, std::string_view text, StringHandle &handle) {
  char *bytes = allocateString(arena, std::ssize(text), handle);
  if (bytes)
    std::ranges::copy(text, bytes);
  return bytes != nullptr;
}

int64_t countExportedBytes(const sluice_model &model, const StringHandle *handles, int64_t count) {
  int64_t bytes = count * int64_t{sizeof(sluice_string)};
  for (int64_t index = 0; index < count; ++index)
    bytes += std::ssize(getString(model, handles[index]));
  return bytes;
}

void exportStrings(const sluice_model &model, const StringHandle *handles, int64_t count, void *memory) {
  auto *pairs = static_cast<sluice_string *>(memory);
  auto *bytes = reinterpret_cast<char *>(pairs + count);
  for (int64_t index = 0; index < count; ++index) {
    std::string_view text = getString(model, handles[index]);
    pairs[index] = {bytes, text.size()};
    bytes = std::ranges::copy(text, bytes).out;
  }
}

} // namespace sluice::runtime
