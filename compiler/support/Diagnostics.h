// How the compiler's messages reach the user.
#pragma once

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringSet.h"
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
  /// From `hold` on, messages wait. `release` prints them, perhaps but for those that it has printed before.
  void hold() { held.emplace(); }
  void release(bool skipsRepeats = false);
  void discard() { held.reset(); }
  /// Those that it has printed since the last call.
  std::vector<Message> takePrinted() { return std::exchange(printed, {}); }

private:
  std::string file;
  std::vector<Message> printed;
  llvm::StringSet<> seen;
  std::optional<std::vector<Message>> held;
};

} // namespace sluice
