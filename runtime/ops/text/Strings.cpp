// Ops that compare, join and cut strings. Unless an op says otherwise, its tensors have one shape.
#include "runtime/base/Utf8.h"
#include "runtime/ops/text/Text.h"

#include <cinttypes>
#include <optional>

using namespace sluice::runtime;

SLUICE_OP(string_equal) {
  std::span<bool> equal = call.output<bool>(0);
  for (int64_t index = 0; index < std::ssize(equal); ++index)
    equal[index] = call.text(0, index) == call.text(1, index);
  return true;
}

/// Whether the regular expression `.*` matches: the text is UTF-8, and one line.
static bool isOneLine(std::string_view text) {
  while (!text.empty() && text.front() != '\n' && measureLoosely(text) > 0)
    text.remove_prefix(measureLoosely(text));
  return text.empty();
}

/// Takes strings and one prefix. Tells which are the prefix followed by `.*`.
SLUICE_OP(starts_with) {
  std::span<bool> matches = call.output<bool>(0);
  for (int64_t index = 0; index < std::ssize(matches); ++index)
    matches[index] = call.text(0, index).starts_with(call.text(1)) && isOneLine(call.text(0, index));
  return true;
}

/// Makes one string of the `count` that `getPart` gives, with the separator in input 0 between them.
template <typename GetPart>
static bool join(Call &call, int64_t count, GetPart getPart, StringHandle &joined) {
  std::string_view separator = call.text(0);
  int64_t length = std::max<int64_t>(count - 1, 0) * std::ssize(separator);
  for (int64_t part = 0; part < count; ++part)
    length += std::ssize(getPart(part));
  char *end = allocateString(call.context.strings, length, joined);
  if (!end)
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  for (int64_t part = 0; part < count; ++part) {
    end = std::ranges::copy(part > 0 ? separator : "", end).out;
    end = std::ranges::copy(getPart(part), end).out;
  }
  return true;
}

/// Takes one separator, then the parts.
SLUICE_OP(string_join) {
  std::span<StringHandle> joined = call.output<StringHandle>(0);
  for (int64_t index = 0; index < std::ssize(joined); ++index) {
    auto getPart = [&](int64_t part) { return call.text(1 + part, index); };
    if (!join(call, call.getInputCount() - 1, getPart, joined[index]))
      return false;
  }
  return true;
}

/// Takes one separator and a matrix. Gives a string for each row.
SLUICE_OP(string_join_rows) {
  std::span<StringHandle> joined = call.output<StringHandle>(0);
  int64_t columns = call.getInput(1).shape[1];
  for (int64_t row = 0; row < std::ssize(joined); ++row)
    if (!join(
            call, columns, [&](int64_t column) { return call.text(1, row * columns + column); }, joined[row]))
      return false;
  return true;
}

/// Takes one separator, a matrix, and the segment of each row. Gives a row for each segment. As in
/// TensorFlow, no separator follows a start that is empty.
SLUICE_OP(string_join_segments) {
  std::span<StringHandle> joined = call.output<StringHandle>(0);
  std::span<const int64_t> segments = call.input<int64_t>(2);
  int64_t segmentCount = call.getOutput(0).shape[0];
  int64_t columns = call.getInput(1).shape[1];
  for (int64_t segment : segments)
    if (segment < 0 || segment >= segmentCount)
      return call.fail(SLUICE_INVALID_ARGUMENT, "the segment %" PRId64 " is not in [0, %" PRId64 ")", segment,
                       segmentCount);

  struct Cell {
    char *bytes;
    int64_t length;
  };
  auto *cells = reinterpret_cast<Cell *>(call.context.getScratch(std::ssize(joined) * int64_t{sizeof(Cell)}));
  if (!cells)
    return false;
  // The first pass has no bytes to write to, and only measures.
  auto appendAll = [&] {
    for (int64_t index = 0; index < std::ssize(segments) * columns; ++index) {
      Cell &cell = cells[segments[index / columns] * columns + index % columns];
      for (std::string_view part : {cell.length > 0 ? call.text(0) : "", call.text(1, index)}) {
        if (cell.bytes)
          std::ranges::copy(part, cell.bytes + cell.length);
        cell.length += std::ssize(part);
      }
    }
  };
  std::fill_n(cells, joined.size(), Cell{});
  appendAll();
  for (int64_t index = 0; index < std::ssize(joined); ++index) {
    cells[index] = {allocateString(call.context.strings, cells[index].length, joined[index]), 0};
    if (!cells[index].bytes)
      return call.check(SLUICE_RESOURCE_EXHAUSTED);
  }
  appendAll();
  return true;
}

/// Takes a shard's number and the number of shards. Gives the ending of its file's name.
SLUICE_OP(sharded_filename) {
  Message ending;
  ending.append("-%05" PRId64 "-of-%05" PRId64, call.integer(0), call.integer(1));
  return call.makeString(ending.text(), call.output<StringHandle>(0).front());
}

/// Takes strings, and 1 to count characters of UTF-8 rather than bytes.
SLUICE_OP(string_length) {
  std::span<int64_t> lengths = call.output<int64_t>(0);
  for (int64_t index = 0; index < std::ssize(lengths); ++index) {
    std::string_view text = call.text(0, index);
    lengths[index] = std::ssize(text) - (call.integer(1) ? std::ranges::count_if(text, isContinuation) : 0);
  }
  return true;
}

SLUICE_OP(string_strip) {
  std::span<StringHandle> stripped = call.output<StringHandle>(0);
  for (int64_t index = 0; index < std::ssize(stripped); ++index)
    if (!call.makeString(stripWhitespace(call.text(0, index)), stripped[index]))
      return false;
  return true;
}

/// Takes strings, and 1 for upper case or 0 for lower. Only the letters of ASCII change.
SLUICE_OP(string_case) {
  char first = call.integer(1) ? 'a' : 'A';
  std::span<StringHandle> changed = call.output<StringHandle>(0);
  for (int64_t index = 0; index < std::ssize(changed); ++index) {
    std::string_view text = call.text(0, index);
    char *bytes = allocateString(call.context.strings, std::ssize(text), changed[index]);
    if (!bytes)
      return call.check(SLUICE_RESOURCE_EXHAUSTED);
    for (char letter : text)
      *bytes++ = letter >= first && letter < first + 26 ? letter ^ ('a' - 'A') : letter;
  }
  return true;
}

/// A negative length takes all that is left.
static std::optional<std::string_view> cutBytes(std::string_view text, int64_t position, int64_t length) {
  if (position < -std::ssize(text) || position > std::ssize(text))
    return std::nullopt;
  return slice(text, position < 0 ? position + text.size() : position, length);
}

/// The offset that lies `count` characters from `offset`, or before it if that is negative.
static std::optional<int64_t> skipCharacters(std::string_view text, int64_t offset, int64_t count) {
  int64_t step = count < 0 ? -1 : 1;
  int64_t limit = count < 0 ? 0 : std::ssize(text);
  for (; count != 0; count -= step) {
    if (offset == limit)
      return std::nullopt;
    offset += step;
    while (offset != limit && isContinuation(text[offset]))
      offset += step;
  }
  return offset;
}

static std::optional<std::string_view> cutCharacters(std::string_view text, int64_t position,
                                                     int64_t length) {
  std::optional<int64_t> start = skipCharacters(text, position < 0 ? std::ssize(text) : 0, position);
  if (!start || (position < 0 && length < 0))
    return std::nullopt;
  int64_t end = skipCharacters(text, *start, std::max<int64_t>(length, 0)).value_or(text.size());
  return slice(text, *start, end - *start);
}

/// Takes strings, positions, lengths, and 1 if those count characters of UTF-8 rather than bytes.
SLUICE_OP(substring) {
  std::span<const int64_t> positions = call.input<int64_t>(1);
  std::span<const int64_t> lengths = call.input<int64_t>(2);
  std::span<StringHandle> parts = call.output<StringHandle>(0);
  auto *cut = call.integer(3) ? cutCharacters : cutBytes;
  for (int64_t index = 0; index < std::ssize(parts); ++index) {
    std::optional<std::string_view> part = cut(call.text(0, index), positions[index], lengths[index]);
    if (!part)
      return call.fail(SLUICE_INVALID_ARGUMENT, "the position %" PRId64 " is out of range for %s",
                       positions[index], quote(call.text(0, index)).text());
    if (!call.makeString(*part, parts[index]))
      return false;
  }
  return true;
}
