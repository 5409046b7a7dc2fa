#include "compiler/pipeline/Compilation.h"

#include "compiler/backend/cuda/toolkit/Toolkit.h"
#include "compiler/graph/Variables.h"
#include "compiler/pipeline/Dumps.h"
#include "compiler/pipeline/Registry.h"
#include "compiler/pipeline/Trial.h"
#include "compiler/support/Errors.h"
#include "compiler/support/OutputPaths.h"
#include "dialects/common/Processes.h"
#include "dialects/common/Warnings.h"
#include "dialects/common/Weights.h"

#include "runtime/formats/Names.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;

namespace sluice {

/// On a module after `optimize` whose products have not been given their forms, since it is still to be
/// placed.
static constexpr llvm::StringLiteral kUnplacedAttribute = "sluice.unplaced";

static DialectRegistry makeRegistry() {
  DialectRegistry registry;
  registerDialects(registry);
  return registry;
}

/// One thread, so that constants get the same names in every run.
Compilation::Compilation(const Options &options)
    : options(options), context(makeRegistry(), MLIRContext::Threading::DISABLED),
      printer(&context, options.model.path), filesRead(options.output.userFiles) {
  llvm::append_range(filesRead, options.responseFiles);
}

/// If the default one or all cannot be compiled, the real run reports the errors.
void Compilation::dropFailingSignatures(const ImportedModel &model, std::vector<EntryOptions> &entries,
                                        const RequestSettings &settings) {
  if (entries.size() == 1 || tryToCompile(model, entries, settings).error.empty())
    return;
  std::vector<EntryOptions> working;
  std::vector<std::string> warnings;
  for (const EntryOptions &entry : entries) {
    std::string error = tryToCompile(model, entry, settings).error;
    if (!error.empty() && entry.signature == runtime::kDefaultEntry) {
      emitRemark(UnknownLoc::get(&context))
          << "the default signature cannot be compiled; --signature KEY takes another";
      return;
    }
    if (error.empty())
      working.push_back(entry);
    else
      warnings.push_back("the signature '" + entry.signature + "' is skipped: " + error);
  }
  if (working.empty())
    return;
  for (const std::string &warning : warnings)
    warn(UnknownLoc::get(&context), "skipped-signature") << warning;
  entries = std::move(working);
}

static void keepDevices(const ImportedModel &model, bool keepsStrings) {
  Builder builder(*model.module);
  NamedAttrList devices;
  for (const auto &[node, device] : model.devices)
    devices.append(node, builder.getStringAttr(device));
  NamedAttrList colocations;
  for (const auto &[node, others] : model.colocations)
    colocations.append(node, builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(others)));
  if (keepsStrings)
    model.module.get()->setAttr(kFileDevicesAttribute, builder.getDictionaryAttr(devices));
  model.module.get()->setAttr(kColocationsAttribute, builder.getDictionaryAttr(colocations));
}

static void remarkOnOptimizerState(ModuleOp module, ArrayRef<EntryOptions> entries) {
  std::string prefix = (graph::kOwnKeyPrefix + "train/").str();
  if (llvm::any_of(entries, [](const EntryOptions &entry) { return !entry.training.minimized.empty(); }) &&
      llvm::any_of(getSavedTensors(module),
                   [&](const SavedTensor &saved) { return saved.key.starts_with(prefix); }))
    emitRemark(UnknownLoc::get(module.getContext()))
        << "the optimizer's state starts afresh, because --checkpoint gives only the model's variables; to "
           "resume, run the program with --restore";
}

llvm::Error Compilation::importWithEntries(ArrayRef<RankHint> hints) {
  llvm::Expected<ImportedModel> model = importModel(options.model, &context);
  if (!model)
    return model.takeError();
  if (llvm::Error error = bindExterns(*model->module, options.externs))
    return error;
  RequestSettings settings{
      .initializers = options.initializers, .hints = hints, .startsRunners = options.startsRunners};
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
  remarkOnOptimizerState(*model->module, entries);
  if (const Distribution &distribution = options.passes.distribution; !distribution.devices.empty())
    keepDevices(*model, distribution.usesFileDevices);
  module = std::move(model->module);
  llvm::append_range(filesRead, model->filesRead);
  imported = std::move(*model);
  return finishPhase(Phase::Import);
}

LogicalResult Compilation::load(ArrayRef<RankHint> hints) {
  if (options.passes.precision == Precision::Bf16 && !options.passes.usesPairs())
    emitRemark(UnknownLoc::get(&context)) << "the processor lacks AVX512-BF16, so products stay in float32";
  if (!isDump(options.model.path))
    return report(importWithEntries(hints));
  if (!options.entries.empty() || !options.model.checkpoint.empty() || !options.model.tags.empty() ||
      !options.externs.empty() || !options.bindings.empty() || !options.initializers.empty() ||
      options.startsRunners)
    return report(makeError("{0} is a dump, which has its entries and weights already", options.model.path));
  filesRead.push_back(options.model.path);
  if (failed(report(readDump(options.model.path, &context).moveInto(module))))
    return failure();
  if ((options.passes.checksNumerics || !options.passes.watched.empty()) && getPhase(*module) >= Phase::Lower)
    return report(makeError("--check-numerics and --watch take a dump only from before the phase lower"));
  if (options.passes.distribution.isAsked() && getPhase(*module) >= Phase::Lower)
    return report(makeError("the flags for several devices take a dump only from before the phase lower"));
  if ((*module)->hasAttr(kUnplacedAttribute) && !options.interpret)
    return report(makeError(
        "{0} is a dump for several devices; take one from before the phase lower, or after partition",
        options.model.path));
  if (options.interpret && countProcesses(*module) > 1)
    return report(
        makeError("--interpret takes a dump for several ranks only from before the phase partition"));
  // Each target has its own forms of products.
  if (bool isForGpu = (*module)->hasAttr(kGpuAttribute);
      getPhase(*module) >= Phase::Optimize && !options.interpret && isForGpu != options.passes.usesGpu)
    return report(makeError("{0} is a dump for --target {1}", options.model.path, isForGpu ? "cuda" : "cpu"));
  if (options.interpret && (*module)->hasAttr(kGpuAttribute) && getPhase(*module) >= Phase::Partition)
    return report(makeError("--interpret takes a dump for a GPU only from before the phase partition"));
  return success();
}

llvm::Error Compilation::finishPhase(Phase phase) {
  setPhase(*module, phase);
  if (phase == Phase::Optimize && options.passes.usesGpu)
    (*module)->setAttr(kGpuAttribute, StringAttr::get(&context, options.passes.gpu));
  (*module)->removeAttr(kUnplacedAttribute);
  if (phase == Phase::Optimize && options.passes.distribution.isAsked())
    (*module)->setAttr(kUnplacedAttribute, UnitAttr::get(&context));
  releaseUnusedConstants(*module);
  if (options.dumpFolder.empty())
    return llvm::Error::success();
  if (std::error_code error = llvm::sys::fs::create_directories(options.dumpFolder))
    return makeError("cannot make the folder {0}: {1}", options.dumpFolder, error.message());
  std::string path =
      llvm::formatv("{0}/{1,0+2}-{2}.mlir", options.dumpFolder, static_cast<int>(phase) + 1, getName(phase));
  if (llvm::Error error = checkNoneIsInput(path, filesRead))
    return error;
  return writeDump(*module, path, options.dumpWeights);
}

LogicalResult Compilation::runThrough(Phase last) {
  Phase done = getPhase(*module).value_or(Phase::Import);
  if (done > last)
    return report(makeError("{0} is already past the phase {1}", options.model.path, getName(last)));
  if (options.passes.usesGpu && last == Phase::Codegen && failed(report(cuda::Toolkit::find().takeError())))
    return failure();
  while (done < last) {
    done = static_cast<Phase>(static_cast<int>(done) + 1);
    showProgress(getName(done));
    PassManager manager(&context);
    addPasses(manager, done, options.passes);
    if (failed(manager.run(*module)) || failed(report(finishPhase(done))))
      return failure();
  }
  showProgress("");
  return success();
}

LogicalResult Compilation::link(const LinkOptions &output) {
  showProgress(output.path == "-" ? "" : "link");
  llvm::Error error = linkProgram(*module, output);
  showProgress("");
  return report(std::move(error));
}

} // namespace sluice
