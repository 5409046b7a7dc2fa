// One model on its way through the phases. A method that fails has printed why.
#pragma once

#include "compiler/pipeline/Requests.h"
#include "compiler/support/Diagnostics.h"
#include "dialects/common/Weights.h"

#include "llvm/Support/ThreadPool.h"

namespace sluice {

class Compilation {
public:
  explicit Compilation(const Options &options);

  /// Reads the model and adds its entries, or reads a dump. A signature that cannot be compiled is skipped.
  /// That is normally found out by compiling; with `triesSignatures`, the entries are final from the start.
  mlir::LogicalResult load(llvm::ArrayRef<RankHint> hints = {}, bool triesSignatures = false);
  /// Runs the phases that have not run yet, up to `last`.
  mlir::LogicalResult runThrough(Phase last);
  mlir::LogicalResult link(const LinkOptions &output);

  mlir::ModuleOp getModule() { return *module; }
  DiagnosticPrinter &getPrinter() { return printer; }
  /// Its module has been taken. Empty for a dump.
  const ImportedModel &getImported() const { return imported; }
  llvm::ArrayRef<std::string> getFilesRead() const { return filesRead; }

private:
  llvm::Error importWithEntries(bool triesSignatures);
  llvm::Error checkDump();
  void dropFailingSignatures(const ImportedModel &model, std::vector<EntryOptions> &entries,
                             const RequestSettings &settings);
  mlir::LogicalResult startOver(Phase done);
  mlir::LogicalResult runPhases(Phase last);
  void useThreads();
  llvm::Error finishPhase(Phase phase);

  const Options &options;
  llvm::DefaultThreadPool threads;
  std::unique_ptr<mlir::MLIRContext> context;
  std::optional<LazyConstants> lazyConstants;
  DiagnosticPrinter printer;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  ImportedModel imported = {};
  std::vector<std::string> filesRead;
  std::vector<RankHint> rankHints;
  /// The entries are all the file's signatures, in the hope that each of them compiles.
  bool hasUntriedSignatures = false;
};

} // namespace sluice
