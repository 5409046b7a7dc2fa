#include "tools/sluice/CommandLine.h"

#include "compiler/backend/Target.h"
#include "compiler/backend/link/CNames.h"
#include "compiler/pipeline/Cache.h"
#include "compiler/support/Errors.h"
#include "tools/sluice/Flags.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace sluice {

static llvm::Error chooseOutput(FlagState &state) {
  LinkOptions &output = state.options.output;
  if (state.options.usesCache) {
    if (state.kind || !output.path.empty() || !output.name.empty() || state.options.stopAfter ||
        state.options.report || !state.options.depfile.empty())
      return makeError("--cache takes no other flag about the output");
    output = {
        .kind = OutputKind::Shared, .name = "model", .writesHeader = false, .userFiles = output.userFiles};
    return llvm::Error::success();
  }
  output.kind = state.kind.value_or(getKindByExtension(output.path));
  if (state.options.stopAfter)
    output.kind = OutputKind::Mlir;
  if (output.name.empty())
    output.name = deriveModelName(output.path);
  output.includesWeights = state.options.dumpWeights;
  bool isText = output.kind != OutputKind::Executable && !isLibrary(output.kind);
  if (!output.path.empty() && output.path != "-")
    return llvm::Error::success();
  output.path = "-";
  return isText ? llvm::Error::success() : makeError("name the output with -o FILE");
}

/// PTX is only for one target, so asking for it is enough.
static llvm::Error chooseTarget(FlagState &state) {
  PassOptions &passes = state.options.passes;
  TargetRequest &target = state.options.target;
  bool wantsPtx = state.options.output.kind == OutputKind::Ptx;
  bool namesGpu = passes.distribution.hasGpu();
  target.usesGpu = state.usesGpu.value_or(wantsPtx || namesGpu);
  if (!passes.distribution.devices.empty() && target.usesGpu != namesGpu)
    return makeError(
        "the target does not agree with the devices; name each GPU in --devices, as in gpu:0,gpu:1");
  std::string precisionFlag = ("--precision " + stringifyPrecision(target.precision)).str();
  if (target.precision == Precision::Tf32 || target.precision == Precision::Float16)
    state.gpuFlag = precisionFlag;
  if (!target.usesGpu && (wantsPtx || !state.gpuFlag.empty()))
    return makeError("{0} needs --target cuda", wantsPtx ? "PTX" : state.gpuFlag);
  if (target.usesGpu && target.precision != Precision::Float32 && !target.usesLibraries)
    return makeError("{0} needs the CUDA libraries", precisionFlag);
  // A GPU's host does little arithmetic, and is seldom the machine that compiles.
  if (target.usesGpu && passes.distribution.devices.empty() && !state.choosesCpu)
    target.cpu = Target::getBaseline(getOwnArchitecture());
  passes.cacheFolder = getCacheFolder();
  return llvm::Error::success();
}

/// A pipe has none.
static std::string findModelFolder(StringRef path) {
  if (llvm::sys::fs::is_directory(path))
    return path.str();
  StringRef folder = llvm::sys::path::parent_path(path);
  return llvm::sys::fs::is_regular_file(path) ? (folder.empty() ? "." : folder).str() : "";
}

static llvm::Error checkExterns(const Options &options) {
  if (options.externs.empty())
    return llvm::Error::success();
  if (options.interpret)
    return makeError("--interpret cannot call the functions of --extern");
  if (isLoadable(options.output.kind) && options.output.userFiles.empty())
    return makeError("--extern needs --link with the object or the library that defines {0}",
                     options.externs.front().symbol);
  return llvm::Error::success();
}

static llvm::Error checkMeasurements(const Options &options) {
  if (options.passes.profile && (options.interpret || isLibrary(options.output.kind)))
    return makeError("--profile needs a compiled executable, since only that prints");
  if (!options.passes.watched.empty() && isLibrary(options.output.kind))
    return makeError("--watch needs an executable, since only that writes files of its own");
  if (options.passes.guardsBuffers && (options.interpret || options.target.usesGpu))
    return makeError("--sanitize needs a program that is compiled for the CPU");
  if (!options.trace.empty() && options.reportPage.empty())
    return makeError("--trace needs --report F.html");
  if (options.report && options.stopAfter.value_or(Phase::Codegen) < Phase::Schedule)
    return makeError("--report needs the phase schedule");
  return llvm::Error::success();
}

static llvm::Error checkQuantization(const Options &options) {
  const Quantization &asked = options.passes.quantization;
  bool hasData = !options.calibrationData.empty();
  if (asked.scheme.empty())
    return hasData || !asked.keepFloat.empty()
               ? makeError("{0} needs --quantize", hasData ? "--calibrate" : "--keep-float")
               : llvm::Error::success();
  if (asked.scheme == "int8" && !hasData)
    return makeError("--quantize int8 needs --calibrate F.npz, with typical inputs; weights8 needs no data");
  if (llvm::any_of(options.entries,
                   [](const EntryOptions &entry) { return !entry.training.minimized.empty(); }))
    return makeError("quantised weights cannot be trained; train without --quantize, and then quantise with "
                     "the new --checkpoint");
  if (hasData && options.passes.distribution.splitsBatch())
    return makeError("--calibrate cannot run a model whose batch is split by --replicas or --micro-batches");
  return llvm::Error::success();
}

llvm::Expected<Options> parseOptions(Command command, ArrayRef<std::string> words) {
  FlagState state;
  Options &options = state.options;
  while (!words.empty()) {
    if (runsProgram(command) && words.front() == "--") {
      llvm::append_range(options.programArguments, words.drop_front());
      break;
    }
    if (words.front().starts_with("-")) {
      ArrayRef<std::string> before = words;
      int64_t jobs = options.jobs;
      size_t passedOn = options.programArguments.size();
      if (llvm::Error error = parseFlag(command, words, state))
        return error;
      // A flag that is only handed to the program does not call for another one, nor does the number of
      // threads.
      if (options.programArguments.size() == passedOn && options.jobs == jobs)
        llvm::append_range(options.flags, before.drop_back(words.size()));
    } else if (options.model.path.empty()) {
      options.model.path = words.consume_front();
    } else {
      return makeError("there can be only one model, but both '{0}' and '{1}' are given", options.model.path,
                       words.front());
    }
  }
  if (options.model.path.empty())
    return makeError("name a model: a SavedModel's folder, a GraphDef, a MetaGraph, or a file of Keras or "
                     "TensorFlow Lite");
  options.passes.modelFolder = findModelFolder(options.model.path);
  if (command == Command::Inspect && !options.entries.empty() && options.inspect.drawing.empty())
    return makeError("`sluice inspect` takes an entry only for --svg");
  if (command == Command::Export && (options.model.checkpoint.empty() || options.output.path.empty()))
    return makeError(
        "`sluice export` needs --checkpoint with the trained weights, and -o with where to put the model");
  for (const EntryOptions &entry : options.entries)
    if (llvm::Error error = entry.training.check())
      return error;
  llvm::Expected<Target> processor = Target::get(options.target.cpu, options.target.tune);
  if (!processor)
    return processor.takeError();
  if (processor->architecture != getOwnArchitecture() &&
      (command == Command::Run || command == Command::Verify || options.usesCache))
    return makeError("this machine cannot run a program for {0}; leave --cpu out, or use `sluice compile -o`",
                     options.target.cpu);
  if (llvm::Error error = command == Command::Compile ? chooseOutput(state) : llvm::Error::success())
    return error;
  if (llvm::Error error = chooseTarget(state))
    return error;
  if (llvm::Error error = options.passes.distribution.check())
    return error;
  if (options.interpret && options.passes.distribution.isAsked())
    return makeError("--interpret runs the whole graph on one device");
  if (llvm::Error error = checkExterns(options))
    return error;
  if (llvm::Error error = checkMeasurements(options))
    return error;
  if (llvm::Error error = checkQuantization(options))
    return error;
  if (options.output.isStatic && (options.output.kind != OutputKind::Executable || options.target.usesGpu ||
                                  options.passes.distribution.hasProcesses()))
    return makeError("--static is for an executable that needs neither a GPU nor MPI; for a static library, "
                     "name it libNAME.a");
  options.output.keepsRuntimeNames =
      options.passes.profile || options.passes.guardsBuffers || !options.output.userFiles.empty();
  // What stays in the cache gives nothing away.
  options.passes.keepsWholeCheckpoint = runsProgram(command) || options.usesCache;
  return std::move(options);
}

} // namespace sluice
