// One model on its way through the phases. A method that fails has printed why.
#pragma once

#include "compiler/pipeline/Requests.h"
#include "compiler/support/Diagnostics.h"

namespace sluice {

class Compilation {
public:
  explicit Compilation(const Options &options);

  /// Reads the model and adds its entries, or reads a dump.
  mlir::LogicalResult load(llvm::ArrayRef<RankHint> hints = {});
  /// Runs the phases that have not run yet, up to `last`.
  mlir::LogicalResult runThrough(Phase last);
  mlir::LogicalResult link(const LinkOptions &output);

  mlir::ModuleOp getModule() { return *module; }
  DiagnosticPrinter &getPrinter() { return printer; }
  /// Its module has been taken. Empty for a dump.
  const ImportedModel &getImported() const { return imported; }
  llvm::ArrayRef<std::string> getFilesRead() const { return filesRead; }

private:
  llvm::Error importWithEntries(llvm::ArrayRef<RankHint> hints);
  void dropFailingSignatures(const ImportedModel &model, std::vector<EntryOptions> &entries,
                             const RequestSettings &settings);
  llvm::Error finishPhase(Phase phase);

  const Options &options;
  mlir::MLIRContext context;
  DiagnosticPrinter printer;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  ImportedModel imported = {};
  std::vector<std::string> filesRead;
};

} // namespace sluice
