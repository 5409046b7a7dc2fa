#include "compiler/driver/Diagnostics.h"

#include "mlir/IR/Location.h"

using namespace mlir;

namespace sluice {

LogicalResult report(llvm::Error error) {
  if (!error)
    return success();
  llvm::errs() << "sluice: error: " << toString(std::move(error)) << "\n";
  return failure();
}

static StringRef getName(DiagnosticSeverity severity) {
  if (severity == DiagnosticSeverity::Error)
    return "error";
  return severity == DiagnosticSeverity::Warning ? "warning" : "note";
}

DiagnosticPrinter::DiagnosticPrinter(MLIRContext *context, std::string file)
    : ScopedDiagnosticHandler(context) {
  setHandler([file = std::move(file)](Diagnostic &diagnostic) {
    llvm::errs() << "sluice: " << getName(diagnostic.getSeverity()) << ": " << file;
    // Messages name their nodes themselves, so only a place in a dump is worth showing.
    if (auto place = dyn_cast<FileLineColLoc>(diagnostic.getLocation()))
      llvm::errs() << ":" << place.getLine() << ":" << place.getColumn();
    llvm::errs() << ": " << diagnostic << "\n";
    for (Diagnostic &note : diagnostic.getNotes())
      llvm::errs() << "sluice: note: " << note << "\n";
  });
}

} // namespace sluice
