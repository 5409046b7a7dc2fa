#include "compiler/driver/Running.h"

#include "compiler/driver/Cache.h"
#include "compiler/driver/Dumps.h"
#include "compiler/interpret/InterpretedModel.h"
#include "compiler/link/OpLibraries.h"
#include "dialects/common/Errors.h"
#include "runtime/main/Arguments.h"
#include "runtime/main/Inputs.h"
#include "runtime/main/Literal.h"
#include "runtime/main/Pictures.h"
#include "runtime/main/Program.h"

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
        hints.push_back({call.entry, name, 0});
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
  // The program may open a library for its input files, which the system lacks.
  if (std::string folder = findPrivateLibraries(); !folder.empty()) {
    std::string others = llvm::sys::Process::GetEnv("LD_LIBRARY_PATH").value_or("");
    setenv("LD_LIBRARY_PATH", (others.empty() ? folder : others + ":" + folder).c_str(), /*replace=*/1);
  }
  commandLine.push_back(nullptr);
  execv(program.c_str(), const_cast<char *const *>(commandLine.data()));
  std::ignore = report(makeError("cannot run {0}: {1}", program, std::strerror(errno)));
  return EXIT_FAILURE;
}

int runModel(const Options &options) {
  Compilation compilation(options);
  if (failed(compilation.load(findRankHints(options.programArguments))))
    return EXIT_FAILURE;
  std::vector<const char *> commandLine = {"sluice run MODEL --"};
  for (const std::string &argument : options.programArguments)
    commandLine.push_back(argument.c_str());
  if (!options.interpret) {
    std::optional<std::string> program = compileIntoCache(compilation, options);
    return program ? execute(*program, commandLine) : EXIT_FAILURE;
  }
  // The interpreter takes a model before any optimisation, and a dump as it is.
  Phase last = std::clamp(getPhase(compilation.getModule()).value_or(Phase::Import), Phase::Differentiate,
                          Phase::Fuse);
  if (failed(compilation.runThrough(last)))
    return EXIT_FAILURE;
  InterpretedModel model;
  model.describe(compilation.getModule());
  return runtime::runProgram(model, static_cast<int>(commandLine.size()), commandLine.data());
}

} // namespace sluice
