#include "runtime/ops/text/Text.h"

#include <cinttypes>
#include <clocale>
#include <cstdio>

namespace sluice::runtime {

Message quote(std::string_view text) {
  constexpr size_t kMostShown = 100;
  Message quoted;
  quoted.append("'");
  for (unsigned char byte : slice(text, 0, kMostShown)) {
    if (byte >= ' ' && byte <= '~')
      quoted.append("%c", byte);
    else
      quoted.append("\\x%02x", byte);
  }
  return quoted.append("%s'", text.size() > kMostShown ? "..." : "");
}

void TextBuilder::writeRepeated(char letter, int64_t count) {
  if (count <= 0)
    return;
  writeByte(letter);
  repeat(1, count - 1);
}

void TextBuilder::print(const char *format, ...) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  locale_t chosen = uselocale(plain);
  va_list arguments;
  va_start(arguments, format);
  char brief[64];
  int length = std::max(std::vsnprintf(brief, sizeof brief, format, arguments), 0);
  va_end(arguments);
  if (length < std::ssize(brief)) {
    writeBytes({brief, brief + length});
  } else if (writeRepeated(0, int64_t{length} + 1); !hasFailed()) {
    va_start(arguments, format);
    std::vsnprintf(const_cast<char *>(view().end()) - length - 1, size_t{1} + length, format, arguments);
    va_end(arguments);
    truncate(size() - 1);
  }
  uselocale(chosen);
  freelocale(plain);
}

void TextBuilder::writeBytesField(uint64_t number, std::string_view content) {
  constexpr uint64_t kDelimited = 2;
  writeVarint(number << 3 | kDelimited);
  writeVarint(content.size());
  writeBytes(content);
}

bool TextBuilder::finish(StringHandle &handle) {
  if (!check() || !call.makeString(view(), handle))
    return false;
  truncate(0);
  return true;
}

bool checkSplits(Call &call, std::span<const int64_t> splits, int64_t count) {
  if (!splits.empty() && splits.front() == 0 && splits.back() == count && std::ranges::is_sorted(splits))
    return true;
  return call.fail(SLUICE_INVALID_ARGUMENT, "the splits must ascend from 0 to the number of values, %" PRId64,
                   count);
}

} // namespace sluice::runtime
