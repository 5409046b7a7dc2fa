#include "compiler/driver/Compilation.h"

#include "compiler/driver/Dumps.h"
#include "compiler/driver/Registry.h"
#include "dialects/common/Errors.h"
#include "dialects/common/Weights.h"

#include "llvm/Support/FileSystem.h"

using namespace mlir;

namespace sluice {

static DialectRegistry makeRegistry() {
  DialectRegistry registry;
  registerDialects(registry);
  return registry;
}

/// One thread, so that constants get the same names in every run.
Compilation::Compilation(const Options &options)
    : options(options), context(makeRegistry(), MLIRContext::Threading::DISABLED),
      printer(&context, options.model) {}

/// Returns the first error, or nothing if the entries can be compiled.
std::string Compilation::tryToLower(const ImportedModel &model, ArrayRef<EntryOptions> entries,
                                    const RequestSettings &settings) {
  OwningOpRef<ModuleOp> copy = model.module.get().clone();
  if (llvm::Error error = addRequests(*copy, model, entries, settings))
    return toString(std::move(error));
  std::string firstError;
  ScopedDiagnosticHandler collector(&context, [&](Diagnostic &diagnostic) {
    if (firstError.empty() && diagnostic.getSeverity() == DiagnosticSeverity::Error)
      firstError = diagnostic.str();
  });
  PassManager manager(&context);
  // A pattern may be meant for another signature, and a race is no reason to skip one.
  for (Phase phase : {Phase::Prune, Phase::Order, Phase::Structure, Phase::Lower, Phase::Differentiate})
    addPasses(manager, phase, {});
  return failed(manager.run(*copy)) ? firstError : "";
}

/// If none can be compiled, all stay, and the real run reports their errors.
void Compilation::dropFailingSignatures(const ImportedModel &model, std::vector<EntryOptions> &entries,
                                        const RequestSettings &settings) {
  if (entries.size() == 1 || tryToLower(model, entries, settings).empty())
    return;
  std::vector<EntryOptions> working;
  std::vector<std::string> warnings;
  for (const EntryOptions &entry : entries) {
    if (std::string error = tryToLower(model, entry, settings); error.empty())
      working.push_back(entry);
    else
      warnings.push_back("the signature '" + entry.signature + "' is skipped: " + error);
  }
  if (working.empty())
    return;
  for (const std::string &warning : warnings)
    emitWarning(UnknownLoc::get(&context)) << warning;
  entries = std::move(working);
}

llvm::Error Compilation::importWithEntries(ArrayRef<RankHint> hints) {
  llvm::Expected<ImportedModel> model = importModel(options.model, options.checkpoint, &context);
  if (!model)
    return model.takeError();
  RequestSettings settings{.initializers = options.initializers, .hints = hints};
  if (llvm::Error error = readBindings(*model, options.bindings).moveInto(settings.bindings))
    return error;
  std::vector<EntryOptions> entries = options.entries;
  // A dump of the file as it is needs no entries.
  bool onlyImports = options.stopAfter == Phase::Import && model->format != ModelFormat::SavedModel;
  if (entries.empty() && !onlyImports) {
    if (llvm::Error error = getDefaultEntries(*model).moveInto(entries))
      return error;
    dropFailingSignatures(*model, entries, settings);
  }
  if (llvm::Error error = addRequests(*model->module, *model, entries, settings))
    return error;
  module = std::move(model->module);
  filesRead = std::move(model->filesRead);
  return finishPhase(Phase::Import);
}

LogicalResult Compilation::load(ArrayRef<RankHint> hints) {
  if (!isDump(options.model))
    return report(importWithEntries(hints));
  if (!options.entries.empty() || !options.checkpoint.empty() || !options.bindings.empty() ||
      !options.initializers.empty())
    return report(makeError("{0} is a dump, which has its entries and weights already", options.model));
  filesRead = {options.model};
  return report(readDump(options.model, &context).moveInto(module));
}

llvm::Error Compilation::finishPhase(Phase phase) {
  setPhase(*module, phase);
  releaseUnusedConstants(*module);
  if (options.dumpFolder.empty())
    return llvm::Error::success();
  if (std::error_code error = llvm::sys::fs::create_directories(options.dumpFolder))
    return makeError("cannot make the folder {0}: {1}", options.dumpFolder, error.message());
  std::string path =
      llvm::formatv("{0}/{1,0+2}-{2}.mlir", options.dumpFolder, static_cast<int>(phase) + 1, getName(phase));
  return writeDump(*module, path, options.dumpWeights);
}

LogicalResult Compilation::runThrough(Phase last) {
  Phase done = getPhase(*module).value_or(Phase::Import);
  if (done > last)
    return report(makeError("{0} is already past the phase {1}", options.model, getName(last)));
  while (done < last) {
    done = static_cast<Phase>(static_cast<int>(done) + 1);
    PassManager manager(&context);
    addPasses(manager, done, options.passes);
    if (failed(manager.run(*module)) || failed(report(finishPhase(done))))
      return failure();
  }
  return success();
}

} // namespace sluice
