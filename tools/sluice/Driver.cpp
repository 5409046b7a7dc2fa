#include "tools/sluice/Driver.h"

#include "compiler/backend/Target.h"
#include "compiler/pipeline/Cache.h"
#include "compiler/pipeline/Compilation.h"
#include "compiler/pipeline/Dumps.h"
#include "compiler/support/Errors.h"
#include "compiler/support/OutputPaths.h"
#include "tools/sluice/BuildFiles.h"
#include "tools/sluice/Export.h"
#include "tools/sluice/Flags.h"
#include "tools/sluice/OpsCommand.h"
#include "tools/sluice/Running.h"
#include "tools/sluice/inspect/Inspect.h"
#include "tools/sluice/report/Reports.h"
#include "tools/sluice/verify/Verify.h"

#include "llvm/Support/FileSystem.h"

using namespace mlir;

namespace sluice {

static constexpr int kFailure = 1;
static constexpr int kWrongFlags = 2;

static llvm::Error checkOutputs(const Options &options, ArrayRef<std::string> filesRead) {
  std::vector<std::string> inputs = filesRead;
  inputs.push_back(options.trace);
  std::vector<std::string> outputs = {options.output.path, options.depfile, options.reportPage};
  if (isLibrary(options.output.kind))
    outputs.push_back(options.output.getHeaderPath());
  return checkOutputPaths(outputs, inputs);
}

static void printSummary(ModuleOp module, const Options &options) {
  const LinkOptions &output = options.output;
  uint64_t bytes = 0;
  if (!llvm::errs().is_displayed() || llvm::sys::fs::file_size(output.path, bytes))
    return;
  llvm::errs() << llvm::formatv(
      "built {0} ({1:f2} MB){2} for {3}{4}\n", output.path, static_cast<double>(bytes) / 1e6,
      isLibrary(output.kind) ? " and " + output.getHeaderPath() : "",
      options.target.cpu == "portable" ? StringRef("x86-64-v2, v3 and v4") : getTarget(module).getCpu(),
      options.target.usesGpu ? " with " + options.target.gpu : "");
}

static LogicalResult compile(const Options &options) {
  const LinkOptions &output = options.output;
  Compilation compilation(options);
  if (failed(compilation.load({}, /*triesSignatures=*/options.stopAfter.has_value() ||
                                      !options.dumpFolder.empty())))
    return failure();
  if (options.usesCache) {
    std::optional<std::string> path = compileIntoCache(compilation, options);
    if (path)
      llvm::outs() << *path << "\n";
    return success(path.has_value());
  }
  if (failed(report(checkOutputs(options, compilation.getFilesRead()))) ||
      (options.report && failed(writeReports(compilation, options))))
    return failure();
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
  llvm::Expected<Command> command = findCommand(words.front());
  if (!command)
    return refuseFlags(command.takeError());
  llvm::Expected<Options> options = parseOptions(*command, words.drop_front());
  if (!options)
    return refuseFlags(options.takeError());
  options->responseFiles = responseFiles;
  if (*command == Command::Run)
    return runModel(*options);
  if (*command == Command::Verify)
    return failed(verifyModel(*options)) ? kFailure : 0;
  if (*command == Command::Export)
    return failed(exportModel(*options)) ? kFailure : 0;
  return failed(*command == Command::Inspect ? inspect::run(*options) : compile(*options)) ? kFailure : 0;
}

int runCommand(ArrayRef<std::string> words) {
  std::vector<std::string> files;
  llvm::Expected<std::vector<std::string>> expanded = expandResponseFiles(words, files);
  int status = expanded ? runExpanded(*expanded, files) : refuseFlags(expanded.takeError());
  llvm::outs().flush();
  if (std::error_code error = llvm::outs().error()) {
    std::ignore = report(makeError("cannot write to the standard output: {0}", error.message()));
    status = kFailure;
  }
  // LLVM would take a stream that has failed for a crash.
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return status;
}

} // namespace sluice
