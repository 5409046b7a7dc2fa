// Records of comma-separated values.
#include "runtime/ops/text/Numbers.h"
#include "runtime/ops/text/Text.h"

#include <cinttypes>

using namespace sluice::runtime;

namespace {
/// The inputs of `decode_csv`. There is a default, of one element or none, for each output.
enum CsvInput : uint8_t { Records, Delimiter, UsesQuotes, MissingMark, Selected, FirstDefault };

class FieldReader {
public:
  FieldReader(std::string_view record, char delimiter, bool usesQuotes)
      : rest(record), delimiter(delimiter), usesQuotes(usesQuotes) {}

  /// Line breaks before a field do not count.
  bool hasField() {
    bool isLastAndEmpty = rest.empty() && followsDelimiter;
    rest = slice(rest, rest.find_first_not_of("\r\n"));
    return isLastAndEmpty || !rest.empty();
  }

  /// Gives what is wrong with the field, or null.
  const char *read(TextBuilder &field) {
    field.truncate(0);
    const char *problem = usesQuotes && rest.starts_with('"') ? readQuoted(field) : readPlain(field);
    followsDelimiter = !rest.empty();
    rest = slice(rest, 1);
    return problem;
  }

private:
  const char *readPlain(TextBuilder &field) {
    std::string_view text = slice(rest, 0, rest.find(delimiter));
    rest.remove_prefix(text.size());
    field.writeBytes(text);
    bool isPlain = text.find_first_of(usesQuotes ? "\r\n\"" : "\r\n") == std::string_view::npos;
    return isPlain ? nullptr : "a field that holds a quote or a line break must be in quotes";
  }

  const char *readQuoted(TextBuilder &field) {
    while (true) {
      size_t end = rest.find('"', 1);
      if (end == std::string_view::npos)
        return "a field lacks its closing quote";
      field.writeBytes(slice(rest, 1, end - 1));
      rest.remove_prefix(end + 1);
      if (rest.empty() || rest.starts_with(delimiter))
        return nullptr;
      if (!rest.starts_with('"'))
        return "a quote inside a field must be doubled";
      field.writeByte('"');
    }
  }

  std::string_view rest;
  char delimiter;
  bool usesQuotes;
  bool followsDelimiter = false;
};
} // namespace

static bool storeField(Call &call, int64_t record, int64_t column, std::string_view field) {
  const sluice_view &output = call.getOutput(column);
  if (field.empty() || field == call.text(MissingMark)) {
    const sluice_view &fallback = call.getInput(FirstDefault + column);
    if (countElements(fallback) == 0)
      return call.fail(SLUICE_INVALID_ARGUMENT,
                       "record %" PRId64 " lacks field %" PRId64 ", which has no default", record, column);
    int64_t bytes = getDTypeBytes(output.dtype);
    std::memcpy(static_cast<char *>(output.data) + record * bytes, fallback.data, bytes);
    return true;
  }
  if (output.dtype == SLUICE_STRING)
    return call.makeString(field, call.output<StringHandle>(column)[record]);
  return parseNumber(field, output.dtype, output.data, record) ||
         call.fail(SLUICE_INVALID_ARGUMENT, "field %" PRId64 " of record %" PRId64 " is %s, which is no %s",
                   column, record, quote(field).text(), getDTypeName(output.dtype));
}

/// Gives a tensor for each selected column, or for each column if none is selected.
SLUICE_OP(decode_csv) {
  std::span<const int64_t> selected = call.input<int64_t>(Selected);
  int64_t wanted = call.getOutputCount();
  TextBuilder field(call);
  for (int64_t record = 0, records = countElements(call.getInput(Records)); record < records; ++record) {
    FieldReader reader(call.text(Records, record), call.text(Delimiter).front(),
                       call.integer(UsesQuotes) != 0);
    int64_t found = 0;
    for (int64_t column = 0; (selected.empty() || found < wanted) && reader.hasField(); ++column) {
      if (const char *problem = reader.read(field))
        return call.fail(SLUICE_INVALID_ARGUMENT, "in record %" PRId64 ", %s", record, problem);
      if (!selected.empty() && selected[found] != column)
        continue;
      if (!field.check() || (found < wanted && !storeField(call, record, found, field.view())))
        return false;
      ++found;
    }
    if (found != wanted)
      return call.fail(SLUICE_INVALID_ARGUMENT,
                       "record %" PRId64 " must have %" PRId64 " fields, but has %" PRId64, record, wanted,
                       found);
  }
  return true;
}
