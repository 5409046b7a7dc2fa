#include "compiler/driver/Diagnostics.h"

#include "mlir/IR/Location.h"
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

LogicalResult report(llvm::Error error) {
  if (!error)
    return success();
  startMessage(DiagnosticSeverity::Error) << toString(std::move(error)) << "\n";
  return failure();
}

DiagnosticPrinter::DiagnosticPrinter(MLIRContext *context, std::string file)
    : ScopedDiagnosticHandler(context) {
  setHandler([file = std::move(file)](Diagnostic &diagnostic) {
    startMessage(diagnostic.getSeverity()) << file;
    // Messages name their nodes themselves, so only a place in a dump is worth showing.
    if (auto place = dyn_cast<FileLineColLoc>(diagnostic.getLocation()))
      llvm::errs() << ":" << place.getLine() << ":" << place.getColumn();
    llvm::errs() << ": " << diagnostic << "\n";
    for (Diagnostic &note : diagnostic.getNotes())
      startMessage(DiagnosticSeverity::Note) << note << "\n";
  });
}

} // namespace sluice
