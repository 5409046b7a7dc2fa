#include "compiler/pipeline/Compilation.h"

#include "compiler/backend/Backend.h"
#include "compiler/graph/Variables.h"
#include "compiler/pipeline/Dumps.h"
#include "compiler/pipeline/Registry.h"
#include "compiler/pipeline/Trial.h"
#include "compiler/pipeline/calibration/Calibration.h"
#include "compiler/support/Errors.h"
#include "compiler/support/OutputPaths.h"
#include "dialects/common/Processes.h"
#include "dialects/common/Warnings.h"
#include "dialects/common/Weights.h"
#include "runtime/formats/Names.h"
#include "runtime/formats/arrays/Inputs.h"

#include "llvm/Support/FileSystem.h"

using namespace mlir;

namespace sluice {

Compilation::Compilation(const Options &options)
    : options(options), threads(llvm::hardware_concurrency(options.jobs)), context(createContext()),
      printer(context.get(), options.model.path), filesRead(options.output.userFiles) {
  llvm::append_range(filesRead, options.responseFiles);
  if (!options.calibrationData.empty())
    filesRead.push_back(runtime::getSourcePath(options.calibrationData));
  // The interpreter would compute such a constant again in each call.
  if (!options.interpret)
    lazyConstants.emplace(context.get());
}

/// If the default one or all cannot be compiled, the real run reports the errors.
void Compilation::dropFailingSignatures(const ImportedModel &model, std::vector<EntryOptions> &entries,
                                        const RequestSettings &settings) {
  std::vector<EntryOptions> working;
  std::vector<std::string> warnings;
  for (const EntryOptions &entry : entries) {
    std::string error = tryToCompile(model, entry, settings).error;
    if (!error.empty() && entry.signature == runtime::kDefaultEntry) {
      emitRemark(UnknownLoc::get(context.get()))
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
    warn(UnknownLoc::get(context.get()), "skipped-signature") << warning;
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

llvm::Error Compilation::importWithEntries(bool triesSignatures) {
  ModelSource source = options.model;
  for (const EntryOptions &entry : options.entries)
    if (!entry.signature.empty())
      source.signatures.push_back(entry.signature);
  llvm::Expected<ImportedModel> model = importModel(source, context.get());
  if (!model)
    return model.takeError();
  if (llvm::Error error = bindExterns(*model->module, options.externs))
    return error;
  RequestSettings settings{
      .initializers = options.initializers, .hints = rankHints, .startsRunners = options.startsRunners};
  if (llvm::Error error = readBindings(*model, options.bindings).moveInto(settings.bindings))
    return error;
  std::vector<EntryOptions> entries = options.entries;
  // A dump of the file as it is needs no entries.
  bool onlyImports = options.stopAfter == Phase::Import && !model->isSelfContained;
  if (entries.empty() && !onlyImports) {
    if (llvm::Error error = getDefaultEntries(*model).moveInto(entries))
      return error;
    hasUntriedSignatures = entries.size() > 1 && !triesSignatures;
    if (entries.size() > 1 && triesSignatures)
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
  setTarget(*module, cantFail(options.target.resolve(context.get())));
  return finishPhase(Phase::Import);
}

llvm::Error Compilation::checkDump() {
  Phase phase = getPhase(*module).value_or(Phase::Import);
  bool isForGpu = getTarget(*module).hasGpu();
  if ((options.passes.checksNumerics || !options.passes.watched.empty()) && phase >= Phase::Lower)
    return makeError("--check-numerics and --watch take a dump only from before the phase lower");
  if (!options.passes.quantization.scheme.empty() && phase >= Phase::Optimize)
    return makeError("--quantize takes a dump only from before the phase optimize");
  if (options.passes.distribution.isAsked() && phase >= Phase::Lower)
    return makeError("the flags for several devices take a dump only from before the phase lower");
  if (options.interpret && countProcesses(*module) > 1)
    return makeError("--interpret takes a dump for several processes only from before the phase partition");
  if (options.interpret && isForGpu && phase >= Phase::Specialize)
    return makeError("--interpret takes a dump for a GPU only from before the phase specialize");
  if (!options.interpret && isForGpu != options.target.usesGpu && phase >= Phase::Partition)
    return makeError("{0} is a dump for --target {1}", options.model.path, isForGpu ? "cuda" : "cpu");
  // Until there is code, the flags choose the processor.
  if (phase < Phase::Codegen)
    setTarget(*module, cantFail(options.target.resolve(context.get())));
  return llvm::Error::success();
}

LogicalResult Compilation::load(ArrayRef<RankHint> hints, bool triesSignatures) {
  rankHints = hints;
  if (options.target.precision == Precision::Bf16 && !options.target.usesGpu &&
      !cantFail(Target::get(options.target.cpu, options.target.tune)).wantsPairs)
    emitRemark(UnknownLoc::get(context.get()))
        << "the processor cannot multiply bfloat16, so products stay in float32";
  if (!isDump(options.model.path)) {
    llvm::Error error = importWithEntries(triesSignatures);
    if (!error || !hasUntriedSignatures)
      return report(std::move(error));
    consumeError(std::move(error));
    return startOver(Phase::Import);
  }
  if (!options.entries.empty() || !options.model.checkpoint.empty() || !options.model.tags.empty() ||
      !options.externs.empty() || !options.bindings.empty() || !options.initializers.empty() ||
      options.startsRunners)
    return report(makeError("{0} is a dump, which has its entries and weights already", options.model.path));
  filesRead.push_back(options.model.path);
  if (llvm::Error error = readDump(options.model.path, context.get()).moveInto(module))
    return report(std::move(error));
  return report(checkDump());
}

/// Something has failed, so the signatures are tried one by one. The phases up to `done` have run before.
LogicalResult Compilation::startOver(Phase done) {
  printer.hold();
  bool hasFailed = failed(report(importWithEntries(/*triesSignatures=*/true))) || failed(runPhases(done));
  printer.release(/*skipsRepeats=*/true);
  return failure(hasFailed);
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
  if (llvm::Error error = checkNoneIsInput(path, filesRead))
    return error;
  return writeDump(*module, path, options.dumpWeights);
}

LogicalResult Compilation::runPhases(Phase last) {
  for (Phase phase = getPhase(*module).value_or(Phase::Import); phase < last;) {
    phase = static_cast<Phase>(static_cast<int>(phase) + 1);
    showProgress(getName(phase));
    // From here on no constant is made, whose name could depend on which thread comes first.
    if (phase == Phase::Codegen)
      useThreads();
    PassOptions passes = options.passes;
    if (phase == Phase::Optimize && !options.calibrationData.empty()) {
      std::optional<Quantization> calibrated = calibrate(*module, options);
      if (!calibrated)
        return failure();
      passes.quantization = *calibrated;
    }
    PassManager manager(context.get());
    addPasses(manager, phase, getTarget(*module), passes);
    if (failed(manager.run(*module)) || failed(report(finishPhase(phase))))
      return failure();
  }
  showProgress("");
  return success();
}

void Compilation::useThreads() {
  if (!context->isMultithreadingEnabled())
    context->setThreadPool(threads);
}

LogicalResult Compilation::runThrough(Phase last) {
  Phase done = getPhase(*module).value_or(Phase::Import);
  if (done > last)
    return report(makeError("{0} is already past the phase {1}", options.model.path, getName(last)));
  if (last == Phase::Codegen)
    for (const Backend *backend : getBackends(getTarget(*module)))
      if (llvm::Error error = backend->findTools().takeError())
        return report(std::move(error));
  // No later phase refuses an entry.
  if (hasUntriedSignatures && done < Phase::Differentiate) {
    printer.hold();
    if (succeeded(runPhases(std::min(last, Phase::Differentiate)))) {
      printer.release();
    } else {
      printer.discard();
      if (failed(startOver(done)))
        return failure();
    }
  }
  return runPhases(last);
}

LogicalResult Compilation::link(const LinkOptions &output) {
  showProgress(output.path == "-" ? "" : "link");
  useThreads();
  llvm::Error error = linkProgram(*module, output);
  showProgress("");
  return report(std::move(error));
}

} // namespace sluice
