#include "runtime/main/Log.h"

#include "runtime/main/Arguments.h"
#include "runtime/main/Literal.h"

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

Log::Log(const std::string &path, std::span<const PlannedCall> calls)
    : file(path == "-" ? "/dev/stdout" : path) {
  for (size_t call = 0; call < calls.size(); ++call)
    for (int32_t output = 0; output < calls[call].entry->output_count; ++output)
      if (calls[call].entry->outputs[output].rank == 0)
        columns.push_back({call, static_cast<size_t>(output)});

  auto getName = [&](const Column &column) {
    return withoutPortZero(calls[column.call].entry->outputs[column.output].name);
  };
  file.write("index");
  for (const Column &column : columns) {
    std::string name(getName(column));
    if (std::ranges::count(columns, name, getName) > 1)
      name.insert(0, std::string(calls[column.call].entry->name) + "/");
    file.write("," + toCell(name));
  }
  file.write("\n");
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
  file.write(std::to_string(rows++));
  for (Column &column : columns)
    file.write("," + std::exchange(column.cell, std::nullopt).value_or(""));
  file.write("\n");
}

Outcome Log::finish() {
  endRow();
  return file.commit();
}

} // namespace sluice::runtime
