#include "compiler/support/Diagnostics.h"

#include "dialects/common/Printable.h"
#include "dialects/common/Warnings.h"

#include "mlir/IR/Location.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Process.h"

using namespace mlir;

namespace sluice {

static bool takesEscapes() {
  return llvm::errs().is_displayed() && llvm::sys::Process::GetEnv("TERM").value_or("dumb") != "dumb";
}

void showProgress(StringRef step) {
  static bool isShown = false;
  if (!takesEscapes() || (step.empty() && !isShown))
    return;
  isShown = !step.empty();
  llvm::errs() << "\r\x1b[K" << (isShown ? "sluice: " : "") << step;
}

static raw_ostream &startMessage(DiagnosticSeverity severity) {
  showProgress("");
  std::pair<StringRef, int> label = {"note", 36};
  if (severity == DiagnosticSeverity::Error)
    label = {"error", 31};
  else if (severity == DiagnosticSeverity::Warning)
    label = {"warning", 35};
  if (takesEscapes() && llvm::sys::Process::GetEnv("NO_COLOR").value_or("").empty())
    return llvm::errs() << "sluice: \x1b[1;" << label.second << "m" << label.first << "\x1b[0m: ";
  return llvm::errs() << "sluice: " << label.first << ": ";
}

/// A message may go on in indented lines. Any other end of a line, like any control character, is from a
/// name.
static std::string escapeMessage(StringRef text) {
  return llvm::join(llvm::map_to_vector(llvm::split(text, "\n "), escapeUnprintable), "\n ");
}

LogicalResult report(llvm::Error error) {
  if (!error)
    return success();
  startMessage(DiagnosticSeverity::Error) << escapeMessage(toString(std::move(error))) << "\n";
  return failure();
}

void printNote(StringRef text) { startMessage(DiagnosticSeverity::Note) << escapeMessage(text) << "\n"; }

void DiagnosticPrinter::release(bool skipsRepeats) {
  std::vector<Message> messages = std::exchange(held, std::nullopt).value_or(std::vector<Message>());
  std::erase_if(messages,
                [&](const Message &message) { return skipsRepeats && seen.contains(message.text); });
  for (Message &message : messages)
    print(std::move(message));
}

void DiagnosticPrinter::print(Message message) {
  if (held)
    return held->push_back(std::move(message));
  seen.insert(message.text);
  message.text = escapeMessage(message.text);
  startMessage(message.severity) << (message.severity == DiagnosticSeverity::Note ? "" : file) << message.text
                                 << "\n";
  printed.push_back(std::move(message));
}

DiagnosticPrinter::DiagnosticPrinter(MLIRContext *context, StringRef file)
    : ScopedDiagnosticHandler(context), file(escapeUnprintable(file)) {
  setHandler([this](Diagnostic &diagnostic) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    // Messages name their nodes themselves, so only a place in a dump is worth showing.
    if (auto place = dyn_cast<FileLineColLoc>(diagnostic.getLocation()))
      stream << ":" << place.getLine() << ":" << place.getColumn();
    stream << ": " << diagnostic;
    if (StringRef id = getWarningId(diagnostic); !id.empty())
      stream << " [" << id << "]";
    print({diagnostic.getSeverity(), text});
    for (Diagnostic &note : diagnostic.getNotes())
      print({DiagnosticSeverity::Note, note.str()});
  });
}

} // namespace sluice
