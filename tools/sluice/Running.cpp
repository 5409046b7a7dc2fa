#include "tools/sluice/Running.h"

#include "compiler/pipeline/Cache.h"
#include "compiler/pipeline/Dumps.h"
#include "compiler/prim/interpreter/InterpretedModel.h"
#include "compiler/support/Errors.h"
#include "compiler/support/OutputPaths.h"
#include "dialects/common/Usage.h"
#include "runtime/formats/arrays/Inputs.h"
#include "runtime/formats/arrays/Literal.h"
#include "runtime/formats/arrays/Pictures.h"
#include "runtime/program/Arguments.h"
#include "runtime/program/Program.h"
#include "runtime/program/RunFiles.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"

#include <unistd.h>

using namespace mlir;

namespace sluice {

std::vector<RankHint> findRankHints(ArrayRef<std::string> programArguments) {
  std::vector<RankHint> hints;
  runtime::Result<runtime::ProgramArguments> arguments = runtime::parseProgramArguments(programArguments);
  for (const runtime::CallArguments &call : arguments->calls) {
    for (const auto &[name, source] : call.inputs) {
      // Reading a pipe would take its data from the program.
      if (source.starts_with('@')) {
        bool isRepeated = std::ranges::count(call.inputs, name, &runtime::Assignment::name) > 1;
        hints.push_back({call.entry, name, isRepeated ? 1 : 0});
      } else if (runtime::isLiteral(source)) {
        hints.push_back({call.entry, name, runtime::getLiteralRank(source)});
      } else if (runtime::namesPicture(source)) {
        hints.push_back({call.entry, name, 4});
      } else if (llvm::sys::fs::is_regular_file(runtime::getSourcePath(source))) {
        if (runtime::Result<runtime::Array> array = runtime::readArrayFile(source, name))
          hints.push_back({call.entry, name, std::ssize(array->shape)});
      }
    }
  }
  return hints;
}

/// Returns only after a failure.
static int execute(const std::string &program, std::vector<const char *> commandLine) {
  commandLine.push_back(nullptr);
  execv(program.c_str(), const_cast<char *const *>(commandLine.data()));
  std::ignore = report(makeError("cannot run {0}: {1}", program, std::strerror(errno)));
  return EXIT_FAILURE;
}

/// The program does not know what it was made of. A save may go on with the checkpoint that `--checkpoint`
/// names.
static llvm::Error checkProgramOutputs(const Options &options, ArrayRef<std::string> filesRead) {
  runtime::Result<runtime::ProgramArguments> arguments =
      runtime::parseProgramArguments(options.programArguments);
  std::vector<std::string> outputs = runtime::listOutputFiles(*arguments);
  if (!arguments->save.empty() && options.model.checkpoint.empty())
    outputs.push_back(arguments->save + ".index");
  return checkNoneIsInput(outputs, filesRead);
}

int runModel(const Options &options) {
  Compilation compilation(options);
  if (failed(compilation.load(findRankHints(options.programArguments))) ||
      failed(report(checkProgramOutputs(options, compilation.getFilesRead()))))
    return EXIT_FAILURE;
  std::vector<const char *> commandLine = {"sluice run MODEL --"};
  for (const std::string &argument : options.programArguments)
    commandLine.push_back(argument.c_str());
  if (!options.interpret) {
    std::optional<std::string> program = compileIntoCache(compilation, options);
    return program ? execute(*program, commandLine) : EXIT_FAILURE;
  }
  // The interpreter takes a model before any optimisation unless that is to quantise it, and a dump as it is.
  Phase least = options.passes.quantization.scheme.empty() ? Phase::Differentiate : Phase::Optimize;
  Phase last = std::clamp(getPhase(compilation.getModule()).value_or(Phase::Import), least, Phase::Fuse);
  if (failed(compilation.runThrough(last)))
    return EXIT_FAILURE;
  InterpretedModel model;
  model.describe(compilation.getModule());
  return runtime::runProgram(model, getUsage(compilation.getModule()), static_cast<int>(commandLine.size()),
                             commandLine.data());
}

} // namespace sluice
