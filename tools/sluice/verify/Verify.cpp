#include "tools/sluice/verify/Verify.h"

#include "compiler/graph/TensorLookup.h"
#include "compiler/graph/Variables.h"
#include "compiler/pipeline/Compilation.h"
#include "compiler/pipeline/Dumps.h"
#include "compiler/pipeline/guess/FeedHints.h"
#include "compiler/support/Errors.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Embed.h"
#include "dialects/common/Interface.h"
#include "dialects/graph/GraphOps.h"
#include "dialects/graph/Nodes.h"
#include "runtime/formats/Names.h"
#include "runtime/program/Arguments.h"
#include "tools/sluice/CommandLine.h"
#include "tools/sluice/Running.h"
#include "tools/sluice/inspect/Inspect.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Process.h"

#include <unistd.h>

using namespace mlir;
namespace json = llvm::json;

SLUICE_EMBED(getStartScript, "start.py")
SLUICE_EMBED(getDifferencesScript, "differences.py")
SLUICE_EMBED(getGivenScript, "given.py")
SLUICE_EMBED(getGraphEditsScript, "graph_edits.py")
SLUICE_EMBED(getMadeUpScript, "made_up.py")
SLUICE_EMBED(getModelScript, "tf_model.py")
SLUICE_EMBED(getFirstNodeScript, "first_node.py")
SLUICE_EMBED(getVerifyScript, "verify.py")
SLUICE_EMBED(getRuntimeScript, "verify_runtime.py")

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

namespace {
/// What each phase tells about an input.
struct InputHints {
  RankedTensorType recorded;
  /// The literal for a setting. Empty for data.
  StringRef value;
};

/// By entry, then by input.
using Hints = llvm::StringMap<llvm::StringMap<InputHints>>;
} // namespace

static Value findTensor(const graph::TensorLookup &lookup, StringRef name) {
  auto [nodeName, port] = graph::parseTensorName(name);
  graph::NodeOp node = lookup.lookup(nodeName);
  return node && port < node.getOutputs().size() ? node.getResult(port) : Value();
}

static void addRecordedShapes(graph::RequestOp request, const graph::TensorLookup &lookup, Hints &hints) {
  for (auto [input, feed] : llvm::zip_equal(request.getInputs().getAsValueRange<StringAttr>(),
                                            request.getFeeds().getAsValueRange<StringAttr>()))
    if (Value tensor = findTensor(lookup, feed))
      hints[request.getName()][input].recorded = getRecordedShape(cast<OpResult>(tensor));
}

static void addSettings(ModuleOp pruned, Hints &hints) {
  for (graph::FuncOp entry : graph::getGraphEntries(pruned))
    for (auto [name, input] : llvm::zip_equal(entry.getInputsAttr().getAsValueRange<StringAttr>(),
                                              entry.getBody()->getArguments()))
      if (auto type = dyn_cast<RankedTensorType>(input.getType()); type && type.getRank() == 0)
        hints[entry.getName()][name].value = findInferenceValue(name, input);
}

/// By entry, then by input: the type, the entry's sizes and the likely ones, which are negative if they are
/// open, and a setting's value.
static json::Object describeInputs(ModuleOp lowered, Hints &hints) {
  json::Object entries;
  for (Operation *function : getEntries(lowered)) {
    EntryInterface entry = getEntryInterface(function);
    json::Object inputs;
    for (auto [port, shape] : llvm::zip_equal(entry.inputs, findRequiredShapes(function))) {
      InputHints known = hints[entry.name][port.name];
      if (known.recorded)
        fillOpenSizes(shape, known.recorded.getShape());
      inputs[port.name] = json::Object{{"dtype", describeElement(port.type.getElementType())},
                                       {"declared", json::Array(port.type.getShape())},
                                       {"shape", json::Array(shape)},
                                       {"value", known.value.empty() ? json::Value(nullptr) : known.value}};
    }
    entries[entry.name] = std::move(inputs);
  }
  return entries;
}

/// By tensor: its type, its sizes, and the text of its value.
static json::Object describeBindings(const Options &options, const ImportedModel &model, ModuleOp module) {
  json::Object bindings;
  for (graph::RequestOp request : module.getOps<graph::RequestOp>()) {
    for (auto [input, feed] : llvm::zip_equal(request.getInputs().getAsValueRange<StringAttr>(),
                                              request.getFeeds().getAsValueRange<StringAttr>())) {
      auto value = request.getBound() ? request.getBound()->getAs<ElementsAttr>(input) : nullptr;
      for (const NamedValue &binding : options.bindings)
        if (value && runtime::isSameTensor(findBoundTensor(model, binding.name), feed))
          bindings[feed.str()] =
              json::Array{describeElement(value.getElementType()),
                          json::Array(value.getShapedType().getShape()), toText(binding.value)};
    }
  }
  return bindings;
}

/// For a file that names no saver: each variable that a checkpoint holds under another name, with its key
/// and, for a part, where that starts.
static json::Object describeKeys(ModuleOp pruned) {
  json::Object keys;
  SymbolTable symbols(pruned);
  pruned.walk([&](graph::NodeOp node) {
    auto variable =
        graph::isVariable(node) ? symbols.lookup<graph::VariableOp>(graph::getVariableSymbol(node)) : nullptr;
    if (!variable || !variable.getValue() || variable.getKey() == node.getName())
      return;
    ArrayRef<int64_t> partition = variable.getPartition().value_or(ArrayRef<int64_t>());
    keys[node.getName().str()] = json::Array{toText(variable.getKey().value_or("")),
                                             json::Array(partition.take_back(partition.size() / 2))};
  });
  return keys;
}

static llvm::Error checkComparable(const Options &options) {
  auto addsNodes = [](const EntryOptions &entry) {
    return !entry.states.empty() || !entry.gradients.empty() || !entry.training.minimized.empty() ||
           entry.training.hasLoss();
  };
  if (isDump(options.model.path) || options.startsRunners || options.passes.distribution.isAsked() ||
      llvm::any_of(options.entries, addsNodes))
    return makeError(
        "`sluice verify` compares what TensorFlow can run from the same file in one process, so it takes no "
        "dump, nor the flags for state, gradients, queue runners or several devices");
  return llvm::Error::success();
}

static json::Array listKeys(ArrayRef<SignaturePort> unsorted) {
  std::vector<SignaturePort> ports = unsorted.vec();
  std::ranges::sort(ports, std::less(), &SignaturePort::position);
  return json::Array(llvm::map_to_vector(ports, [](const SignaturePort &port) { return toText(port.key); }));
}

/// Keras and LiteRT run only what the file defines.
static llvm::Expected<json::Array> describeSignatures(const ImportedModel &model, const Options &options) {
  if (model.frontend == &getWebFrontend())
    return makeError(
        "`sluice verify` cannot run TensorFlow.js; verify the model that this was converted from");
  auto isOwn = [](const EntryOptions &entry) {
    return entry.name == entry.signature && entry.fetches.empty();
  };
  if (!llvm::all_of(options.entries, isOwn) || !options.bindings.empty())
    return makeError("`sluice verify` compares only whole signatures of a {0} file", model.format);
  auto isQuantized = [](const SignaturePort &port) { return port.scale.scale != 0; };
  json::Array signatures;
  for (const ModelSignature &signature : model.signatures)
    if (options.entries.empty() ||
        std::ranges::count(options.entries, signature.key, &EntryOptions::name) > 0)
      signatures.push_back(
          json::Object{{"name", toText(signature.key)},
                       {"inputs", listKeys(signature.inputs)},
                       {"outputs", listKeys(signature.outputs)},
                       {"quantized", listKeys(llvm::filter_to_vector(signature.outputs, isQuantized))}});
  return signatures;
}

/// The compiler has to find the entries and their types first.
static std::optional<json::Object> describeJob(const Options &options) {
  Compilation compilation(options);
  // The program's parser does not know this one flag.
  std::vector<std::string> arguments = options.programArguments;
  if (auto flag = llvm::find(arguments, "--tolerance"); arguments.end() - flag >= 2)
    arguments.erase(flag, flag + 2);
  std::erase_if(arguments, [](StringRef word) { return word.starts_with("--tolerance="); });
  if (failed(compilation.load(findRankHints(arguments), /*triesSignatures=*/true)))
    return std::nullopt;
  const ImportedModel &model = compilation.getImported();
  ModuleOp module = compilation.getModule();
  graph::TensorLookup lookup(module.lookupSymbol<graph::FuncOp>(graph::kMainGraph));
  Hints hints;
  json::Array requests;
  for (graph::RequestOp request : module.getOps<graph::RequestOp>()) {
    requests.push_back(describeRequest(request));
    addRecordedShapes(request, lookup, hints);
  }
  json::Object assets;
  for (const auto &[tensor, path] : model.assets)
    assets[tensor] = toText(path);
  json::Object job{{"file", toText(model.filesRead.front())},
                   {"format", model.format},
                   {"is_text", model.isText},
                   {"tags", toText(model.tags)},
                   {"checkpoint", toText(model.checkpoint)},
                   {"assets", std::move(assets)},
                   {"bindings", describeBindings(options, model, module)},
                   {"requests", std::move(requests)}};
  if (model.frontend != &getTensorFlowFrontend() &&
      failed(report(describeSignatures(model, options).moveInto(job["signatures"]))))
    return std::nullopt;
  if (failed(compilation.runThrough(Phase::Prune)))
    return std::nullopt;
  addSettings(module, hints);
  job["keys"] = model.isSelfContained ? json::Object() : describeKeys(module);
  if (failed(compilation.runThrough(Phase::Lower)))
    return std::nullopt;
  job["ports"] = describeInputs(module, hints);
  return job;
}

static llvm::Expected<Options> addSuggestedFlags(const Options &options) {
  llvm::Expected<std::vector<std::string>> suggested = inspect::suggestFlags(options.model);
  if (!suggested)
    return suggested.takeError();
  if (!suggested->empty())
    printNote("verifying with the flags that `sluice inspect` suggests: " + llvm::join(*suggested, " "));
  std::vector<std::string> words = {options.model.path};
  llvm::append_range(words, llvm::concat<const std::string>(options.flags, *suggested));
  words.emplace_back("--");
  llvm::append_range(words, options.programArguments);
  return parseOptions(Command::Verify, words);
}

/// Each module comes after those that it imports.
static std::string listModules(bool usesTensorFlow) {
  json::Array modules{json::Array{"differences", getDifferencesScript()},
                      json::Array{"given", getGivenScript()}};
  if (usesTensorFlow) {
    modules.push_back(json::Array{"graph_edits", getGraphEditsScript()});
    modules.push_back(json::Array{"made_up", getMadeUpScript()});
    modules.push_back(json::Array{"tf_model", getModelScript()});
    modules.push_back(json::Array{"first_node", getFirstNodeScript()});
  }
  modules.push_back(json::Array{"verify", usesTensorFlow ? getVerifyScript() : getRuntimeScript()});
  return llvm::formatv("{0}", json::Value(std::move(modules)));
}

LogicalResult verifyModel(const Options &given) {
  Options options = given;
  bool isPlain =
      given.entries.empty() && given.bindings.empty() && given.initializers.empty() && given.externs.empty();
  if (failed(report(checkComparable(given))) ||
      (isPlain && failed(report(addSuggestedFlags(given).moveInto(options)))))
    return failure();
  std::optional<json::Object> job = describeJob(options);
  if (!job)
    return failure();
  json::Array command{toText(llvm::sys::fs::getMainExecutable(nullptr, nullptr)), "run",
                      toText(options.model.path)};
  for (const std::string &flag : options.flags)
    command.push_back(toText(flag));
  (*job)["command"] = std::move(command);

  std::string python = llvm::sys::Process::GetEnv("SLUICE_PYTHON").value_or("python3");
  // With -c, Python would import from the current folder, which may be the model's.
  std::vector<std::string> words = {python,
                                    "-c",
                                    "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv.pop(1))",
                                    getStartScript().str(),
                                    listModules(!job->get("signatures")),
                                    llvm::formatv("{0}", json::Value(std::move(*job)))};
  llvm::append_range(words, options.programArguments);
  auto pointers = llvm::map_to_vector(words, [](std::string &word) { return word.data(); });
  pointers.push_back(nullptr);
  execvp(python.c_str(), pointers.data());
  return report(makeError("cannot run {0}: {1}; set SLUICE_PYTHON to a Python that has TensorFlow", python,
                          std::strerror(errno)));
}

} // namespace sluice
