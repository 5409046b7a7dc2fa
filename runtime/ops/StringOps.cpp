// Ops on the bytes of strings. Unless an op says otherwise, its tensors have one shape.
#include "runtime/core/Instance.h"
#include "runtime/ops/Call.h"

#include <cctype>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>

using namespace sluice::runtime;

SLUICE_OP(string_equal) {
  std::span<bool> equal = call.output<bool>(0);
  for (int64_t index = 0; index < std::ssize(equal); ++index)
    equal[index] = call.text(0, index) == call.text(1, index);
  return true;
}

/// Takes strings and one prefix.
SLUICE_OP(starts_with) {
  std::span<bool> matches = call.output<bool>(0);
  for (int64_t index = 0; index < std::ssize(matches); ++index)
    matches[index] = call.text(0, index).starts_with(call.text(1));
  return true;
}

/// Takes one separator, then the parts.
SLUICE_OP(string_join) {
  std::string_view separator = call.text(0);
  std::span<StringHandle> joined = call.output<StringHandle>(0);
  for (int64_t index = 0; index < std::ssize(joined); ++index) {
    int64_t length = (call.getInputCount() - 2) * std::ssize(separator);
    for (int64_t part = 1; part < call.getInputCount(); ++part)
      length += std::ssize(call.text(part, index));
    char *end = allocateString(call.context.strings, length, joined[index]);
    if (!end)
      return call.check(SLUICE_RESOURCE_EXHAUSTED);
    for (int64_t part = 1; part < call.getInputCount(); ++part) {
      end = std::ranges::copy(part > 1 ? separator : "", end).out;
      end = std::ranges::copy(call.text(part, index), end).out;
    }
  }
  return true;
}

/// Takes a shard's number and the number of shards. Gives the ending of its file's name.
SLUICE_OP(sharded_filename) {
  Message ending;
  ending.append("-%05" PRId64 "-of-%05" PRId64, call.integer(0), call.integer(1));
  return call.makeString(ending.text(), call.output<StringHandle>(0).front());
}

static constexpr std::string_view kWhitespace = " \t\n\v\f\r";

static std::string_view skipWhitespace(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhitespace), text.size()));
  return text;
}

/// Python's `split`: an empty separator stands for runs of whitespace.
template <typename Visitor>
static void split(std::string_view text, std::string_view separator, int64_t mostSplits, Visitor visit) {
  for (int64_t splits = 0;; ++splits) {
    if (separator.empty())
      text = skipWhitespace(text);
    size_t end = separator.empty() ? text.find_first_of(kWhitespace) : text.find(separator);
    if (end == std::string_view::npos || (splits == mostSplits && splits > 0)) {
      if (!text.empty() || !separator.empty())
        visit(text);
      return;
    }
    visit(std::string_view(text.data(), end));
    text.remove_prefix(end + separator.size());
  }
}

/// Takes a vector, one separator and the most splits of a string. Gives the (string, word) index of each
/// word, and the words.
SLUICE_OP(string_split) {
  int64_t count = call.getInput(0).shape[0];
  int64_t shape[] = {0, 2};
  for (int64_t row = 0; row < count; ++row)
    split(call.text(0, row), call.text(1), call.integer(2), [&](std::string_view) { ++shape[0]; });
  auto *indices = static_cast<int64_t *>(call.allocate(0, shape));
  auto *words = static_cast<StringHandle *>(indices ? call.allocate(1, {shape, 1}) : nullptr);
  bool succeeded = words != nullptr;
  for (int64_t row = 0; row < count && succeeded; ++row) {
    int64_t column = 0;
    split(call.text(0, row), call.text(1), call.integer(2), [&](std::string_view word) {
      *indices++ = row;
      *indices++ = column++;
      succeeded = succeeded && call.makeString(word, *words++);
    });
  }
  return succeeded;
}

static bool parseNumber(std::string_view text, int64_t &value) {
  auto [end, error] = std::from_chars(text.begin() + text.starts_with('+'), text.end(), value);
  return error == std::errc() && skipWhitespace({end, text.end()}).empty();
}

static bool parseNumber(std::string_view text, double &value) {
  Message terminated;
  terminated.append("%.*s", static_cast<int>(text.size()), text.data());
  char *end = nullptr;
  value = std::strtod(terminated.text(), &end);
  return end != terminated.text() &&
         skipWhitespace({text.begin() + (end - terminated.text()), text.end()}).empty();
}

template <typename T>
static bool parseNumbers(Call &call) {
  std::span<T> numbers = call.output<T>(0);
  for (int64_t index = 0; index < std::ssize(numbers); ++index)
    if (std::string_view text = call.text(0, index); !parseNumber(skipWhitespace(text), numbers[index]))
      return call.fail(SLUICE_INVALID_ARGUMENT, "'%.*s' is not a number", static_cast<int>(text.size()),
                       text.data());
  return true;
}

/// Gives i64 or f64.
SLUICE_OP(string_to_number) {
  return call.getOutput(0).dtype == SLUICE_INT64 ? parseNumbers<int64_t>(call) : parseNumbers<double>(call);
}

/// Takes the content of a file, a delimiter, the number of a column (negative for the whole line) and the
/// number of lines (negative for all). Gives that column of each line.
SLUICE_OP(text_column) {
  std::string_view rest = call.text(0);
  int64_t column = call.integer(2);
  int64_t present = std::ranges::count(rest, '\n') + (rest.empty() || rest.ends_with('\n') ? 0 : 1);
  int64_t lines = call.integer(3) < 0 ? present : call.integer(3);
  if (lines > present)
    return call.fail(SLUICE_INVALID_ARGUMENT, "vocab_size is %" PRId64 ", but the file has %" PRId64 " lines",
                     lines, present);
  auto *cells = static_cast<StringHandle *>(call.allocate(0, {&lines, 1}));
  for (int64_t row = 0; cells && row < lines; ++row) {
    std::string_view line(rest.data(), std::min(rest.find('\n'), rest.size()));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    line.remove_suffix(line.ends_with('\r') ? 1 : 0);
    std::string_view cell = line;
    int64_t columns = 0;
    split(line, call.text(1), -1, [&](std::string_view next) { cell = columns++ == column ? next : cell; });
    if (line.empty() || columns <= column)
      return call.fail(SLUICE_INVALID_ARGUMENT, "line %" PRId64 " of the file is empty or lacks a column",
                       row + 1);
    if (!call.makeString(cell, cells[row]))
      return false;
  }
  return cells != nullptr;
}
