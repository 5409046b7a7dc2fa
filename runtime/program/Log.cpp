#include "runtime/program/Log.h"

#include "runtime/base/Files.h"
#include "runtime/base/Utf8.h"
#include "runtime/formats/arrays/Literal.h"
#include "runtime/program/Arguments.h"

#include "runtime/formats/Names.h"
#include <algorithm>
#include <utility>

namespace sluice::runtime {

/// A spreadsheet would run a cell that starts like a formula.
static std::string toCell(std::string_view given) {
  std::string text(given);
  if (text.find_first_of("=+-@\t\r") == 0)
    text.insert(0, "'");
  if (text.find_first_of(",\"\r\n") == std::string_view::npos)
    return text;
  std::string quoted = "\"";
  for (char letter : text)
    quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

Log::Log(std::span<const PlannedCall> calls) : header("index") {
  for (size_t call = 0; call < calls.size(); ++call)
    for (int32_t output = 0; output < calls[call].entry->output_count; ++output)
      if (calls[call].entry->outputs[output].rank == 0)
        columns.push_back({call, static_cast<size_t>(output)});

  auto getName = [&](const Column &column) {
    return withoutPortZero(calls[column.call].entry->outputs[column.output].name);
  };
  for (const Column &column : columns) {
    std::string name(getName(column));
    if (std::ranges::count(columns, name, getName) > 1)
      name.insert(0, std::string(calls[column.call].entry->name) + "/");
    header += "," + toCell(name);
  }
}

/// The ends of lines outside quotes.
static int64_t countLineEnds(std::string_view text) {
  int64_t count = 0;
  bool isQuoted = false;
  for (char letter : text) {
    isQuoted ^= letter == '"';
    count += letter == '\n' && !isQuoted ? 1 : 0;
  }
  return count;
}

Outcome Log::open(const std::string &path, bool resumes) {
  Path given("%s", path == "-" ? "/dev/stdout" : path.c_str());
  isStream = given.isSpecial();
  Result<std::string> content = resumes && given.isFile() && !isStream ? readWholeFile(path) : std::string();
  if (!content)
    return content.getProblem();
  std::string_view earlier = withoutByteOrderMark(*content);
  if (earlier.empty()) {
    file.emplace(given.text());
    file->write(header + "\n");
    return file->getProblem();
  }
  if (!earlier.starts_with(header + "\n") && !earlier.starts_with(header + "\r\n"))
    return Problem{"a resumed run adds to the log " + path + ", but that has other columns than " + header +
                   "; choose another name"};
  file.emplace(path, OutputFile::Appends);
  // A kill may have cut the last row short.
  bool isCut = !earlier.ends_with('\n');
  file->write(isCut ? "\n" : "");
  rows = countLineEnds(earlier) - (isCut ? 0 : 1);
  return file->getProblem();
}

void Log::record(size_t call, std::span<const sluice_tensor> outputs) {
  for (Column &column : columns) {
    if (column.call != call)
      continue;
    if (column.cell)
      endRow();
    const sluice_tensor &value = outputs[column.output];
    const auto *text = static_cast<const sluice_string *>(value.data);
    column.cell = value.dtype == SLUICE_STRING ? toCell({text->data, text->length}) : formatLiteral(value);
  }
}

void Log::endRow() {
  if (std::ranges::none_of(columns, [](const Column &column) { return column.cell.has_value(); }))
    return;
  file->write(std::to_string(rows++));
  for (Column &column : columns)
    file->write("," + std::exchange(column.cell, std::nullopt).value_or(""));
  file->write("\n");
}

void Log::publish() {
  if (isStream)
    return;
  if (std::ranges::all_of(columns, [](const Column &column) { return column.cell.has_value(); }))
    endRow();
  file->publish();
}

Outcome Log::finish() {
  endRow();
  return file->commit();
}

} // namespace sluice::runtime
