#include "tools/sluice/inspect/Report.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/Printable.h"
#include "dialects/common/Weights.h"
#include "runtime/formats/arrays/Literal.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;

namespace sluice::inspect {

static constexpr size_t kMostShownVariables = 12;
static constexpr size_t kLongestShownString = 80;
/// A longer cell overflows, rather than widen its whole column.
static constexpr size_t kWidestColumn = 64;

TensorRow makeRow(StringRef name, TensorType type, StringRef source) {
  return {name.str(), describeElement(type.getElementType()),
          type.hasRank() ? std::optional(llvm::to_vector(type.getShape())) : std::nullopt, source.str()};
}

std::string formatScalar(ElementsAttr value) {
  if (!value || value.getShapedType().getRank() != 0)
    return "";
  if (auto strings = dyn_cast<DenseStringElementsAttr>(value)) {
    StringRef text = strings.getRawStringData().front();
    bool isShown = text.size() <= kLongestShownString && llvm::all_of(text, llvm::isPrint);
    return isShown ? '"' + text.str() + '"' : "";
  }
  std::optional<sluice_dtype> dtype = getDType(value.getElementType());
  if (!dtype)
    return "";
  std::string bytes = copyBytes(value);
  return runtime::formatLiteral({.data = bytes.data(), .dtype = *dtype});
}

static std::string quoteForShell(StringRef word) {
  if (escapeUnprintable(word) != word) {
    std::string quoted = llvm::join(llvm::split(word, '\\'), "\\\\");
    return "$'" + escapeUnprintable(llvm::join(llvm::split(quoted, '\''), "\\'")) + "'";
  }
  auto isPlain = [](char letter) { return llvm::isAlnum(letter) || StringRef("_-./:=,+@").contains(letter); };
  return !word.empty() && llvm::all_of(word, isPlain)
             ? word.str()
             : "'" + llvm::join(llvm::split(word, '\''), "'\\''") + "'";
}

static std::string getShellCommand(const CommandLine &command) {
  return "sluice " + llvm::join(llvm::map_to_vector(command.arguments, quoteForShell), " ");
}

static std::string describeType(const TensorRow &row) {
  if (row.dtype.empty())
    return "no output";
  return row.dtype + (row.shape ? describeShape(*row.shape) : "[...]");
}

static void printRows(std::vector<TensorRow> rows, StringRef indent, raw_ostream &stream) {
  size_t nameWidth = 0;
  size_t typeWidth = 0;
  for (TensorRow &row : rows) {
    row.name = escapeUnprintable(row.name);
    row.source = escapeUnprintable(row.source);
    nameWidth = std::clamp(row.name.size(), nameWidth, kWidestColumn);
    typeWidth = std::clamp(describeType(row).size(), typeWidth, kWidestColumn);
  }
  for (const TensorRow &row : rows) {
    std::string line;
    llvm::raw_string_ostream(line) << llvm::left_justify(row.name, nameWidth) << "  "
                                   << llvm::left_justify(describeType(row), typeWidth)
                                   << (row.source.empty() ? "" : "  ") << row.source
                                   << (row.value.empty() ? "" : "  = ") << row.value
                                   << row.scale.describe("  ");
    stream << indent << StringRef(line).rtrim() << "\n";
  }
}

static void printSection(const Twine &title, ArrayRef<TensorRow> rows, raw_ostream &stream) {
  if (!rows.empty())
    stream << "\n" << title << ":\n";
  printRows(rows, "  ", stream);
}

static void printHeading(const Report &report, raw_ostream &stream) {
  stream << escapeUnprintable(report.file) << ": " << report.format << (report.isText ? " as text" : "")
         << ", " << report.nodeCount << " nodes";
  if (report.functionCount > 0)
    stream << ", " << report.functionCount << (report.functionCount == 1 ? " function" : " functions");
  stream << "\n";
  if (!report.tags.empty())
    stream << "tags: " << escapeUnprintable(report.tags) << "\n";
  for (const std::string &tags : report.tagSets)
    if (tags != report.tags)
      stream << "another graph: --tags " << quoteForShell(tags) << "\n";
  if (!report.checkpoint.empty())
    stream << "checkpoint: " << escapeUnprintable(report.checkpoint) << "\n";
}

static void printVariables(ArrayRef<TensorRow> variables, raw_ostream &stream) {
  std::vector<TensorRow> shown = variables.take_front(kMostShownVariables);
  for (TensorRow &row : shown)
    row.source = row.source.empty() ? "no value" : "";
  printSection("variables", shown, stream);
  if (variables.size() > shown.size())
    stream << "  and " << variables.size() - shown.size() << " more, which --json lists\n";
}

static void printCommand(const CommandLine &command, raw_ostream &stream) {
  stream << "\nfor " << command.purpose << ":\n  " << getShellCommand(command) << "\n";
  auto printComment = [&](StringRef text) {
    for (StringRef line : llvm::split(text, "\n "))
      stream << "  # " << escapeUnprintable(line) << "\n";
  };
  if (!command.problem.empty())
    printComment("this does not compile yet: " + command.problem);
  llvm::for_each(command.notes, printComment);
}

void printText(const Report &report, raw_ostream &stream) {
  if (report.tensors)
    return printRows(*report.tensors, "", stream);
  printHeading(report, stream);
  for (const SignatureRows &signature : report.signatures) {
    stream << "\nsignature " << escapeUnprintable(signature.key) << ":\n";
    printRows(signature.inputs, "  in   ", stream);
    printRows(signature.outputs, "  out  ", stream);
  }
  printSection("inputs", report.inputs, stream);
  printSection("likely outputs", report.outputs, stream);
  printSection("other candidates, for --fetch", report.candidates, stream);
  printSection("losses", report.losses, stream);
  if (!report.trainOps.empty())
    stream << "\ntraining steps: " << escapeUnprintable(llvm::join(report.trainOps, ", ")) << "\n";
  printVariables(report.variables, stream);
  if (!report.unsupported.empty())
    stream << "\nops that cannot be compiled, which matter only to an entry that needs them:\n";
  for (const UnsupportedOp &op : report.unsupported)
    stream << "  " << escapeUnprintable(op.op) << ", in node '" << escapeUnprintable(op.firstNode) << "'"
           << (op.count > 1 ? llvm::formatv(" and {0} more\n", op.count - 1).str() : "\n");
  for (const CommandLine &command : report.commands)
    printCommand(command, stream);
  if (report.commands.empty())
    stream << "\nno node looks like an output; --nodes '*' lists them all\n";
}

/// A name in a file may be any bytes. An empty one is null.
static json::Value toJson(const std::string &text) {
  if (text.empty())
    return nullptr;
  return json::isUTF8(text) ? text : json::fixUTF8(text);
}

static json::Value toJson(int64_t size) { return ShapedType::isDynamic(size) ? json::Value(nullptr) : size; }

static json::Value toJson(const TensorRow &row);
static json::Value toJson(const SignatureRows &signature);
static json::Value toJson(const UnsupportedOp &op);
static json::Value toJson(const CommandLine &command);

static json::Value toJsonList(const auto &items) {
  json::Array list;
  for (const auto &item : items)
    list.push_back(toJson(item));
  return list;
}

static json::Value toJson(const TensorRow &row) {
  json::Object object{{"name", toJson(row.name)},
                      {"dtype", toJson(row.dtype)},
                      {"shape", row.shape ? toJsonList(*row.shape) : nullptr},
                      {"source", toJson(row.source)},
                      {"value", toJson(row.value)}};
  if (std::isnormal(row.scale.scale)) {
    object["scale"] = row.scale.scale;
    object["zero_point"] = row.scale.zeroPoint;
  }
  return object;
}

static json::Value toJson(const SignatureRows &signature) {
  return json::Object{{"key", toJson(signature.key)},
                      {"inputs", toJsonList(signature.inputs)},
                      {"outputs", toJsonList(signature.outputs)}};
}

static json::Value toJson(const UnsupportedOp &op) {
  return json::Object{{"op", toJson(op.op)}, {"node", toJson(op.firstNode)}, {"count", op.count}};
}

static json::Value toJson(const CommandLine &command) {
  return json::Object{{"purpose", command.purpose},
                      {"command", toJson(getShellCommand(command))},
                      {"arguments", toJsonList(command.arguments)},
                      {"problem", toJson(command.problem)},
                      {"notes", toJsonList(command.notes)}};
}

/// LLVM escapes only the control characters that JSON forbids, and a terminal obeys others too.
static void printInAscii(StringRef json, raw_ostream &stream) {
  SmallVector<llvm::UTF16> units;
  llvm::convertUTF8ToUTF16String(json, units);
  for (llvm::UTF16 unit : units) {
    if (unit <= '~')
      stream << static_cast<char>(unit);
    else
      stream << "\\u" << llvm::utohexstr(unit, /*LowerCase=*/true, /*Width=*/4);
  }
}

void printJson(const Report &report, raw_ostream &stream) {
  json::Value whole = json::Object{{"file", toJson(report.file)},
                                   {"format", report.format},
                                   {"text", report.isText},
                                   {"tags", toJson(report.tags)},
                                   {"tag_sets", toJsonList(report.tagSets)},
                                   {"nodes", report.nodeCount},
                                   {"functions", report.functionCount},
                                   {"checkpoint", toJson(report.checkpoint)},
                                   {"signatures", toJsonList(report.signatures)},
                                   {"inputs", toJsonList(report.inputs)},
                                   {"outputs", toJsonList(report.outputs)},
                                   {"candidates", toJsonList(report.candidates)},
                                   {"losses", toJsonList(report.losses)},
                                   {"train_ops", toJsonList(report.trainOps)},
                                   {"variables", toJsonList(report.variables)},
                                   {"unsupported", toJsonList(report.unsupported)},
                                   {"commands", toJsonList(report.commands)},
                                   {"tensors", report.tensors ? toJsonList(*report.tensors) : nullptr}};
  printInAscii(llvm::formatv("{0:2}\n", whole).str(), stream);
}

} // namespace sluice::inspect
