// Ops that split strings into words, and make n-grams of words.
#include "runtime/ops/text/Text.h"

#include <cinttypes>

using namespace sluice::runtime;

/// Much like Python's `split`. An empty separator stands for runs of whitespace, and then the last of the
/// most splits is made even at the end of the text.
template <typename Visitor>
static void split(std::string_view text, std::string_view separator, int64_t mostSplits, Visitor visit) {
  if (separator.empty() && mostSplits != 0)
    text = skipWhitespace(text);
  for (int64_t splits = 0; splits != mostSplits; ++splits) {
    size_t end = separator.empty() ? text.find_first_of(kWhitespace) : text.find(separator);
    if (separator.empty() && text.empty())
      return;
    if (!separator.empty() && end == std::string_view::npos)
      break;
    visit(slice(text, 0, end));
    text = separator.empty() ? skipWhitespace(slice(text, end)) : slice(text, end + separator.size());
  }
  visit(text);
}

/// Each byte of `delimiters` ends a word. With none, each byte of the text is a word.
template <typename Visitor>
static void splitAtAny(std::string_view text, std::string_view delimiters, bool skipsEmpty, Visitor visit) {
  if (delimiters.empty() || text.empty()) {
    for (size_t index = 0; index < text.size(); ++index)
      visit(slice(text, index, 1));
    return;
  }
  for (size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = text.find_first_of(delimiters, start);
    if (std::string_view word = slice(text, start, end - start); !word.empty() || !skipsEmpty)
      visit(word);
  }
}

/// Gives the words that `splitter(text, visit)` finds in the strings of input 0, and their splits.
template <typename Splitter>
static bool giveWords(Call &call, Splitter splitter) {
  int64_t rows = call.getInput(0).shape[0];
  auto *splits = allocateVector<int64_t>(call, 1, rows + 1);
  if (!splits)
    return false;
  int64_t count = splits[0] = 0;
  for (int64_t row = 0; row < rows; ++row) {
    splitter(call.text(0, row), [&](std::string_view) { ++count; });
    splits[row + 1] = count;
  }
  auto *words = allocateVector<StringHandle>(call, 0, count);
  bool succeeded = words != nullptr;
  for (int64_t row = 0; row < rows && succeeded; ++row)
    splitter(call.text(0, row),
             [&](std::string_view word) { succeeded = succeeded && call.makeString(word, *words++); });
  return succeeded;
}

/// Takes a vector, one separator and the most splits of a string.
SLUICE_OP(string_split) {
  return giveWords(
      call, [&](std::string_view text, auto visit) { split(text, call.text(1), call.integer(2), visit); });
}

/// Takes a vector, one set of delimiters, and 1 to leave out empty words.
SLUICE_OP(string_split_any) {
  return giveWords(call, [&](std::string_view text, auto visit) {
    splitAtAny(text, call.text(1), call.integer(2) != 0, visit);
  });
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
  auto *cells = allocateVector<StringHandle>(call, 0, lines);
  for (int64_t row = 0; cells && row < lines; ++row) {
    std::string_view line = slice(rest, 0, rest.find('\n'));
    rest = slice(rest, line.size() + 1);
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

namespace {
/// The inputs of `string_ngrams`.
enum NGramInput : uint8_t { Words, Splits, Widths, Separator, LeftPad, RightPad, PadWidth, KeepsShortRows };

/// The n-grams of one width in a row. The first starts `padding` places before the row does.
struct Windows {
  int64_t count;
  int64_t width;
  int64_t padding;
};
} // namespace

template <typename Visitor>
static void forEachWidth(Call &call, int64_t words, Visitor visit) {
  int64_t padWidth = call.integer(PadWidth);
  int64_t total = 0;
  for (int64_t width : call.input<int64_t>(Widths)) {
    int64_t padding = padWidth < 0 ? width - 1 : std::min(padWidth, width - 1);
    int64_t count = std::max<int64_t>(words + 2 * padding - width + 1, 0);
    visit(Windows{count, width, padding});
    total += count;
  }
  if (int64_t padding = std::max<int64_t>(padWidth, 0);
      total == 0 && words > 0 && call.integer(KeepsShortRows))
    visit(Windows{1, words + 2 * padding, padding});
}

/// Gives the n-grams of each row of a ragged tensor, and their splits.
SLUICE_OP(string_ngrams) {
  std::span<const int64_t> splits = call.input<int64_t>(Splits);
  int64_t wordCount = call.getInput(Words).shape[0];
  if (!splits.empty() && !checkSplits(call, splits, wordCount))
    return false;
  auto *newSplits = allocateVector<int64_t>(call, 1, std::ssize(splits));
  if (!newSplits)
    return false;
  std::fill_n(newSplits, splits.size(), 0);
  // Without any word there are no n-grams, not even those of padding.
  int64_t rows = wordCount == 0 ? 0 : std::ssize(splits) - 1;
  int64_t total = 0;
  for (int64_t row = 0; row < rows; ++row) {
    forEachWidth(call, splits[row + 1] - splits[row],
                 [&](Windows windows) { total = std::min(total + windows.count, SLUICE_TOO_MANY_BYTES); });
    newSplits[row + 1] = total;
  }

  auto *ngrams = allocateVector<StringHandle>(call, 0, total);
  bool succeeded = ngrams != nullptr;
  TextBuilder text(call);
  for (int64_t row = 0; row < rows && succeeded; ++row) {
    auto getWord = [&](int64_t index) {
      if (index < splits[row])
        return call.text(LeftPad);
      return index < splits[row + 1] ? call.text(Words, index) : call.text(RightPad);
    };
    forEachWidth(call, splits[row + 1] - splits[row], [&](Windows windows) {
      for (int64_t window = 0; window < windows.count && succeeded; ++window) {
        for (int64_t place = 0; place < windows.width; ++place) {
          text.writeBytes(place > 0 ? call.text(Separator) : "");
          text.writeBytes(getWord(splits[row] - windows.padding + window + place));
        }
        succeeded = text.finish(*ngrams++);
      }
    });
  }
  return succeeded;
}

/// Takes the splits of a ragged tensor, the outermost first. Gives the indices of its values, as a sparse
/// tensor has them, and the shape that holds them all.
SLUICE_OP(splits_to_indices) {
  int64_t levels = call.getInputCount();
  std::span<int64_t> indices = call.output<int64_t>(0);
  std::span<int64_t> shape = call.output<int64_t>(1);
  std::ranges::fill(shape, 0);
  shape[0] = std::ssize(call.input<int64_t>(0)) - 1;
  // Column 0 holds each value's row at the level in hand, until that is the outermost.
  for (int64_t value = 0; value < call.getOutput(0).shape[0]; ++value)
    indices[value * (levels + 1)] = value;
  for (int64_t level = levels; level > 0; --level) {
    std::span<const int64_t> splits = call.input<int64_t>(level - 1);
    for (size_t row = 0; row + 1 < splits.size(); ++row)
      shape[level] = std::max(shape[level], splits[row + 1] - splits[row]);
    for (int64_t start = 0, row = 0; start < std::ssize(indices); start += levels + 1) {
      while (splits[row + 1] <= indices[start])
        ++row;
      indices[start + level] = indices[start] - splits[row];
      indices[start] = row;
    }
  }
  return true;
}
