#include "compiler/driver/verify/Verify.h"

#include "compiler/driver/Compilation.h"
#include "compiler/driver/Dumps.h"
#include "compiler/driver/Running.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Embed.h"
#include "dialects/common/Errors.h"
#include "dialects/common/Interface.h"
#include "dialects/graph/GraphOps.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Process.h"

#include <unistd.h>

using namespace mlir;
namespace json = llvm::json;

SLUICE_EMBED(getScript, "verify.py")

namespace sluice {

static json::Value toText(StringRef text) { return json::isUTF8(text) ? text.str() : json::fixUTF8(text); }

static json::Array listNames(ArrayAttr names) {
  return json::Array(llvm::map_to_vector(names.getAsValueRange<StringAttr>(), toText));
}

static json::Object describeRequest(graph::RequestOp request) {
  return json::Object{
      {"name", toText(request.getName())},          {"is_initializer", request.getInitializer()},
      {"inputs", listNames(request.getInputs())},   {"feeds", listNames(request.getFeeds())},
      {"outputs", listNames(request.getOutputs())}, {"fetches", listNames(request.getFetches())},
      {"targets", listNames(request.getTargets())}};
}

/// By entry, then by input: the type and the sizes, which are negative if they are open.
static json::Object describeInputs(ModuleOp lowered) {
  json::Object entries;
  for (Operation *function : getEntries(lowered)) {
    EntryInterface entry = getEntryInterface(function);
    json::Object inputs;
    for (const Port &port : entry.inputs)
      inputs[port.name] =
          json::Array{describeElement(port.type.getElementType()), json::Array(port.type.getShape())};
    entries[entry.name] = std::move(inputs);
  }
  return entries;
}

static llvm::Error checkComparable(const Options &options) {
  auto addsNodes = [](const EntryOptions &entry) {
    return !entry.states.empty() || !entry.gradients.empty() || !entry.training.minimized.empty() ||
           !entry.training.loss.empty();
  };
  if (isDump(options.model.path) || options.startsRunners || options.passes.distribution.isAsked() ||
      llvm::any_of(options.entries, addsNodes))
    return makeError(
        "`sluice verify` compares what TensorFlow can run from the same file in one process, so it takes no "
        "dump, nor the flags for state, gradients, queue runners or several devices");
  return llvm::Error::success();
}

/// The compiler has to find the entries and their types first.
static std::optional<json::Object> describeJob(const Options &options) {
  Compilation compilation(options);
  // The program's parser does not know this one flag.
  std::vector<std::string> arguments = options.programArguments;
  if (auto flag = llvm::find(arguments, "--tolerance"); arguments.end() - flag >= 2)
    arguments.erase(flag, flag + 2);
  std::erase_if(arguments, [](StringRef word) { return word.starts_with("--tolerance="); });
  if (failed(report(checkComparable(options))) || failed(compilation.load(findRankHints(arguments))))
    return std::nullopt;
  const ImportedModel &model = compilation.getImported();
  json::Array requests;
  for (graph::RequestOp request : compilation.getModule().getOps<graph::RequestOp>())
    requests.push_back(describeRequest(request));
  json::Object assets;
  for (const auto &[tensor, path] : model.assets)
    assets[tensor] = toText(path);
  json::Object bindings;
  for (const NamedValue &binding : options.bindings)
    bindings[binding.name] = toText(binding.value);
  if (failed(compilation.runThrough(Phase::Lower)))
    return std::nullopt;
  return json::Object{{"file", toText(model.filesRead.front())},
                      {"format", getName(model.format)},
                      {"is_text", model.isText},
                      {"tags", toText(model.tags)},
                      {"checkpoint", toText(model.checkpoint)},
                      {"assets", std::move(assets)},
                      {"bindings", std::move(bindings)},
                      {"requests", std::move(requests)},
                      {"types", describeInputs(compilation.getModule())}};
}

LogicalResult verifyModel(const Options &options, ArrayRef<std::string> flags) {
  std::optional<json::Object> job = describeJob(options);
  if (!job)
    return failure();
  json::Array command{toText(llvm::sys::fs::getMainExecutable(nullptr, nullptr)), "run"};
  for (const std::string &flag : flags)
    command.push_back(toText(flag));
  (*job)["command"] = std::move(command);

  std::string python = llvm::sys::Process::GetEnv("SLUICE_PYTHON").value_or("python3");
  // With -c, Python would import from the current folder, which may be the model's.
  std::vector<std::string> words = {python, "-c",
                                    "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv.pop(1))",
                                    getScript().str(), llvm::formatv("{0}", json::Value(std::move(*job)))};
  llvm::append_range(words, options.programArguments);
  auto pointers = llvm::map_to_vector(words, [](std::string &word) { return word.data(); });
  pointers.push_back(nullptr);
  execvp(python.c_str(), pointers.data());
  return report(makeError("cannot run {0}: {1}; set SLUICE_PYTHON to a Python that has TensorFlow", python,
                          std::strerror(errno)));
}

} // namespace sluice
