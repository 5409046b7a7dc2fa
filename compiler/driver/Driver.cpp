#include "compiler/driver/Driver.h"

#include "compiler/cpu/Target.h"
#include "compiler/driver/BuildFiles.h"
#include "compiler/driver/Cache.h"
#include "compiler/driver/Compilation.h"
#include "compiler/driver/Dumps.h"
#include "compiler/driver/Export.h"
#include "compiler/driver/HostReport.h"
#include "compiler/driver/InterpretedModel.h"
#include "compiler/driver/MemoryReport.h"
#include "compiler/driver/OpsCommand.h"
#include "compiler/driver/PlacementReport.h"
#include "compiler/driver/inspect/Inspect.h"
#include "dialects/common/Errors.h"
#include "runtime/main/Arguments.h"
#include "runtime/main/Literal.h"
#include "runtime/main/Npy.h"

#include "llvm/Support/FileSystem.h"

#include <unistd.h>

using namespace mlir;

namespace sluice {

static constexpr int kFailure = 1;
static constexpr int kWrongFlags = 2;

static llvm::Error checkOutputPath(StringRef path, ArrayRef<std::string> inputs) {
  if (llvm::sys::fs::is_directory(path))
    return makeError("the output {0} is a folder; name a file", path);
  if (llvm::any_of(inputs, [&](StringRef input) { return llvm::sys::fs::equivalent(input, path); }))
    return makeError("the output {0} is a file of the model; choose another name", path);
  return llvm::Error::success();
}

static void printSummary(ModuleOp module, const Options &options) {
  const LinkOptions &output = options.output;
  bool isPortable = options.passes.cpu == cpu::Target::kPortable;
  uint64_t bytes = 0;
  if (!llvm::errs().is_displayed() || llvm::sys::fs::file_size(output.path, bytes))
    return;
  llvm::errs() << llvm::formatv("built {0} ({1:f2} MB){2} for {3}{4}\n", output.path,
                                static_cast<double>(bytes) / 1e6,
                                isLibrary(output.kind) ? " and " + output.getHeaderPath() : "",
                                isPortable ? "x86-64-v2, v3 and v4" : cpu::Target::getAttached(module).name,
                                options.passes.usesGpu ? " with " + options.passes.gpu : "");
}

static LogicalResult compile(const Options &options) {
  const LinkOptions &output = options.output;
  Compilation compilation(options);
  if (failed(compilation.load()) || failed(report(checkOutputPath(output.path, compilation.getFilesRead()))))
    return failure();
  if (!options.depfile.empty() &&
      failed(report(checkOutputPath(options.depfile, compilation.getFilesRead()))))
    return failure();
  if (options.report) {
    raw_ostream &stream = output.path == "-" ? llvm::errs() : llvm::outs();
    if (const Distribution &distribution = options.passes.distribution; distribution.isAsked()) {
      if (failed(compilation.runThrough(Phase::Partition)))
        return failure();
      printPlacementReport(compilation.getModule(), distribution.network, stream);
    }
    if (failed(compilation.runThrough(Phase::Schedule)))
      return failure();
    printMemoryReport(compilation.getModule(), stream);
    if (options.passes.usesGpu)
      printHostReport(compilation.getModule(), stream);
  }
  if (failed(compilation.runThrough(options.stopAfter.value_or(Phase::Codegen))))
    return failure();
  if (!options.depfile.empty() &&
      failed(report(writeDepfile(options.depfile, output.path, compilation.getFilesRead()))))
    return failure();
  if (output.kind == OutputKind::Mlir)
    return report(writeDump(compilation.getModule(), output.path, options.dumpWeights));
  if (failed(compilation.link(output)))
    return failure();
  printSummary(compilation.getModule(), options);
  return success();
}

/// What cannot be read is left for the program to report.
static std::vector<RankHint> findRankHints(ArrayRef<std::string> programArguments) {
  std::vector<RankHint> hints;
  runtime::Result<runtime::ProgramArguments> arguments = runtime::parseProgramArguments(programArguments);
  for (const runtime::CallArguments &call : arguments->calls) {
    for (const auto &[name, source] : call.inputs) {
      // Reading a pipe would take its data from the program.
      if (source.starts_with('@')) {
        hints.push_back({call.entry, name, 0});
      } else if (runtime::isLiteral(source)) {
        hints.push_back({call.entry, name, runtime::getLiteralRank(source)});
      } else if (llvm::sys::fs::is_regular_file(source)) {
        if (runtime::Result<runtime::Array> array = runtime::readNpy(source))
          hints.push_back({call.entry, name, std::ssize(array->shape)});
      }
    }
  }
  return hints;
}

/// Returns only after a failure.
static LogicalResult compileAndExecute(Compilation &compilation, const Options &options,
                                       std::vector<const char *> commandLine) {
  std::string program;
  if (failed(report(getCachedPath(compilation, options).moveInto(program))))
    return failure();
  if (!llvm::sys::fs::exists(program) || !options.dumpFolder.empty())
    if (failed(compilation.runThrough(Phase::Codegen)) ||
        failed(compilation.link(
            {.kind = OutputKind::Executable, .path = program, .userFiles = options.output.userFiles})))
      return failure();
  tidyCache(program);
  commandLine.push_back(nullptr);
  execv(program.c_str(), const_cast<char *const *>(commandLine.data()));
  return report(makeError("cannot run {0}: {1}", program, std::strerror(errno)));
}

static int run(const Options &options) {
  Compilation compilation(options);
  if (failed(compilation.load(findRankHints(options.programArguments))))
    return kFailure;
  std::vector<const char *> commandLine = {"sluice run MODEL --"};
  for (const std::string &argument : options.programArguments)
    commandLine.push_back(argument.c_str());
  if (!options.interpret)
    return failed(compileAndExecute(compilation, options, commandLine)) ? kFailure : 0;
  // The interpreter takes a model before any optimisation, and a dump as it is.
  Phase last = std::clamp(getPhase(compilation.getModule()).value_or(Phase::Import), Phase::Differentiate,
                          Phase::Fuse);
  return failed(compilation.runThrough(last)) ? kFailure
                                              : runInterpreted(compilation.getModule(), commandLine);
}

static int refuseFlags(llvm::Error error) {
  std::ignore = report(std::move(error));
  llvm::errs() << "sluice: note: `sluice --help` lists the commands and flags\n";
  return kWrongFlags;
}

static int runExpanded(ArrayRef<std::string> words, ArrayRef<std::string> responseFiles) {
  ArrayRef<std::string> own = words.take_until([](StringRef word) { return word == "--"; });
  if (words.empty() || llvm::is_contained(own, "--help") || llvm::is_contained(own, "-h")) {
    printUsage(words.empty() ? llvm::errs() : llvm::outs());
    return words.empty() ? kWrongFlags : 0;
  }
  if (words.front() == "--version") {
    llvm::outs() << "sluice " SLUICE_VERSION "\n";
    return 0;
  }
  if (words.front() == "ops") {
    llvm::Error error = printOps(words.drop_front(), llvm::outs());
    return error ? refuseFlags(std::move(error)) : 0;
  }
  std::optional<Command> command = findCommand(words.front());
  if (!command)
    return refuseFlags(
        makeError("there is no command '{0}'; use compile, run, inspect, export or ops", words.front()));
  llvm::Expected<Options> options = parseOptions(*command, words.drop_front());
  if (!options)
    return refuseFlags(options.takeError());
  options->responseFiles = responseFiles;
  if (command == Command::Run)
    return run(*options);
  if (command == Command::Export)
    return failed(exportModel(*options)) ? kFailure : 0;
  return failed(command == Command::Inspect ? inspect::run(*options) : compile(*options)) ? kFailure : 0;
}

int runCommand(ArrayRef<std::string> words) {
  std::vector<std::string> files;
  llvm::Expected<std::vector<std::string>> expanded = expandResponseFiles(words, files);
  return expanded ? runExpanded(*expanded, files) : refuseFlags(expanded.takeError());
}

} // namespace sluice
