// How the compiler's messages reach the user.
#pragma once

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Error.h"

namespace sluice {

/// Prints `sluice: error: ...`, if there is an error.
mlir::LogicalResult report(llvm::Error error);

/// Prints `sluice: note: ...`.
void printNote(llvm::StringRef text);

/// On a terminal, says what the compiler is doing, until the next message or call. Empty text only erases.
void showProgress(llvm::StringRef step);

struct Message {
  mlir::DiagnosticSeverity severity;
  /// But for a note, it goes on from the name of the model's file.
  std::string text;
};

/// While it lives, diagnostics go to the standard error, after the name of the model's file.
class DiagnosticPrinter : public mlir::ScopedDiagnosticHandler {
public:
  DiagnosticPrinter(mlir::MLIRContext *context, llvm::StringRef file);

  void print(Message message);
  /// Those that it has printed since the last call.
  std::vector<Message> takePrinted() { return std::exchange(printed, {}); }

private:
  std::string file;
  std::vector<Message> printed;
};

} // namespace sluice
