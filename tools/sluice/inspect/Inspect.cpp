#include "tools/sluice/inspect/Inspect.h"

#include "compiler/frontend/tensorflow/Checkpoint.h"
#include "compiler/graph/InnerNodes.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Pipelines.h"
#include "compiler/graph/TensorLookup.h"
#include "compiler/graph/Variables.h"
#include "compiler/pipeline/Registry.h"
#include "compiler/support/Diagnostics.h"
#include "compiler/support/Errors.h"
#include "compiler/support/OutputPaths.h"
#include "compiler/support/PendingFile.h"
#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Nodes.h"
#include "tools/sluice/inspect/Graphviz.h"
#include "tools/sluice/inspect/Tensors.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace sluice::inspect {

using graph::NodeOp;
using Matcher = function_ref<bool(StringRef)>;

static Expected<Report> inspectCheckpoint(const Options &options, Matcher matches, MLIRContext *context) {
  if (!options.inspect.drawing.empty())
    return makeError("{0} is a checkpoint, which has no graph to draw", options.model.path);
  Expected<CheckpointFiles> files = findCheckpoint(options.model.path);
  if (!files)
    return files.takeError();
  context->loadDialect<graph::GraphDialect>();
  std::vector<std::string> read;
  Expected<Checkpoint> checkpoint = readCheckpoint(*files, context, read);
  if (!checkpoint)
    return checkpoint.takeError();
  std::vector<TensorRow> rows;
  for (const SavedTensor &tensor : checkpoint->saved) {
    if (!matches(tensor.key))
      continue;
    auto type = RankedTensorType::get(tensor.shape, graph::getElementType(context, tensor.dtype));
    rows.push_back(makeRow(tensor.key, type, ""));
    rows.back().value = formatScalar(checkpoint->values.getAs<ElementsAttr>(tensor.key));
  }
  return Report{.file = read.front(), .format = "checkpoint", .tensors = std::move(rows)};
}

static graph::FuncOp getMainGraph(const ImportedModel &model) {
  return model.module.get().lookupSymbol<graph::FuncOp>(graph::kMainGraph);
}

/// The graph's own variables and those that the checkpoint fills, in the order of the file.
static Expected<std::vector<TensorRow>> listVariables(const ImportedModel &model, graph::FuncOp graph) {
  OwningOpRef<ModuleOp> bound = model.module.get().clone();
  PassManager manager(bound->getContext());
  manager.addPass(createBindCheckpointPass());
  if (failed(manager.run(*bound)))
    return makeError("the variables of {0} cannot be read", model.filesRead.front());
  SymbolTable symbols(*bound);
  llvm::SetVector<graph::VariableOp> variables;
  for (NodeOp node : llvm::make_filter_range(graph.getOps<NodeOp>(), graph::isVariable))
    variables.insert(graph::declareVariable(node, symbols));
  std::vector<TensorRow> rows;
  for (graph::VariableOp variable : variables) {
    ElementsAttr value = variable.getValueAttr();
    rows.push_back(makeRow(graph::getVariableName(variable.getName()),
                           value ? cast<TensorType>(value.getType()) : variable.getType(),
                           value ? variable.getKey().value_or("") : ""));
    rows.back().value = formatScalar(value);
  }
  return rows;
}

static std::vector<UnsupportedOp> listUnsupported(ModuleOp module, const Roles &roles) {
  llvm::MapVector<StringRef, UnsupportedOp> ops;
  module.walk([&](NodeOp node) {
    if (!roles.isSupported(node))
      ++ops.try_emplace(node.getOp(), node.getOp().str(), node.getName().str()).first->second.count;
  });
  return {ops.values().begin(), ops.values().end()};
}

static std::vector<TensorRow> describePorts(ArrayRef<SignaturePort> ports,
                                            const graph::TensorLookup &lookup) {
  std::vector<TensorRow> rows;
  for (const SignaturePort &port : ports) {
    auto [name, number] = graph::parseTensorName(port.tensor);
    NodeOp node = lookup.lookup(name);
    bool exists = node && number < node.getOutputs().size();
    Type element = exists ? graph::getElement(node.getResult(number)) : port.shape.getElementType();
    rows.push_back(makeRow(port.key, port.shape.cloneWith(std::nullopt, element), port.tensor));
    rows.back().scale = port.scale;
  }
  return rows;
}

static CommandLine makeCommand(StringRef purpose, const Suggestion &suggestion, const ImportedModel &model,
                               const ModelSource &source) {
  std::vector<std::string> arguments = {"compile", source.path};
  if (!source.checkpoint.empty())
    arguments.insert(arguments.end(), {"--checkpoint", source.checkpoint});
  if (!source.tags.empty())
    arguments.insert(arguments.end(), {"--tags", source.tags});
  llvm::append_range(arguments, suggestion.getFlags(model));
  // The model's own folder is often named `model`.
  std::string output = purpose == "training" ? "train" : "predict";
  while (llvm::sys::fs::is_directory(output) || llvm::sys::fs::equivalent(output, source.path))
    output += "_program";
  arguments.insert(arguments.end(), {"-o", output});
  return {purpose.str(), arguments, suggestion.trial.error, suggestion.notes};
}

/// A string with a default is a saver's file name.
static bool isOffered(NodeOp node) {
  return graph::expectsFeed(node) && !node.getOutputs().empty() &&
         (graph::isPlaceholder(node) || !isa<graph::StringType>(graph::getElement(node.getResult(0))));
}

static void describeRoles(const Roles &roles, bool hasLikelyOutputs, const TensorTypes &types,
                          Report &report) {
  SmallVector<Value> roots;
  for (Value output : hasLikelyOutputs ? ArrayRef(roles.outputs) : ArrayRef<Value>()) {
    roots.push_back(output);
    report.outputs.push_back(types.describe(output));
  }
  for (Value candidate : hasLikelyOutputs ? ArrayRef(roles.candidates) : ArrayRef<Value>())
    report.candidates.push_back(types.describe(candidate));
  llvm::SetVector<Value> losses;
  for (TrainingStep step : roles.trainingSteps) {
    roots.push_back(step.node.getDone());
    report.trainOps.push_back(step.node.getName().str());
    losses.insert_range(step.losses);
  }
  for (Value loss : losses)
    report.losses.push_back(types.describe(loss));
  llvm::SetVector<Value> inputs(llvm::from_range, roles.findFeeds(roots));
  for (NodeOp node : graph::FuncOp(roles.graph).getOps<NodeOp>())
    if (report.signatures.empty() && isOffered(node) && !roles.isHousekeeping(node))
      inputs.insert(node.getResult(0));
  for (Value input : inputs)
    report.inputs.push_back(types.describeInput(input));
}

/// Draws the first trial that has a race, or else the first of all.
static Error draw(ArrayRef<const Trial *> trials, const ImportedModel &model, const Roles &roles,
                  StringRef path) {
  if (llvm::any_of(model.filesRead, [&](StringRef input) { return llvm::sys::fs::equivalent(input, path); }))
    return makeError("the drawing {0} is a file of the model; choose another name", path);
  std::optional<Drawing> chosen;
  for (const Trial *trial : trials) {
    if (!trial->pruned)
      continue;
    auto entries = graph::getGraphEntries(*trial->pruned);
    llvm::erase_if(entries, [](graph::FuncOp entry) {
      return entry.getName().starts_with("<") || entry->hasAttr(graph::kDatasetFunctionAttribute);
    });
    auto *serving =
        llvm::find_if(entries, [](graph::FuncOp entry) { return entry.getName() == "serving_default"; });
    Drawing drawing = drawEntry(serving == entries.end() ? entries.front() : *serving, trial->shapes, roles);
    if (!chosen || (chosen->races.empty() && !drawing.races.empty()))
      chosen = drawing;
  }
  if (Error error = checkOutputPaths(path.str(), model.filesRead))
    return error;
  if (!chosen)
    return makeError("there is nothing to draw: {0}",
                     trials.empty() ? "the graph has no output" : trials.front()->error);
  return writeSvg(*chosen, path);
}

/// Those of the saver's functions are left out.
static std::vector<TensorRow> listInnerTensors(const Roles &roles, Matcher matches,
                                               const TensorTypes &types) {
  constexpr size_t kMostNodes = 1'000'000;
  SymbolTable functions(roles.graph->getParentOp());
  std::vector<TensorRow> rows;
  for (graph::InnerNode &inner :
       graph::findInnerNodes(roles.graph, functions, [](NodeOp) { return true; }, kMostNodes)) {
    if (roles.isHousekeeping(inner.calls.front()))
      continue;
    for (OpResult result : inner.node.getOutputs()) {
      std::string path = inner.getPath() + ":" + std::to_string(result.getResultNumber());
      if (matches(path) || matches(getTensorPath(result)))
        rows.push_back(types.describe(result, path));
    }
  }
  return rows;
}

static std::vector<TensorRow> listTensors(const Roles &roles, const Suggester &suggester, Matcher matches,
                                          TensorTypes &types) {
  SmallVector<Value> results;
  for (NodeOp node : graph::FuncOp(roles.graph).getOps<NodeOp>())
    for (Value result : node.getOutputs().empty() ? node->getResults() : node.getOutputs())
      if (matches(isa<TensorType>(result.getType()) ? getTensorPath(result) : node.getName().str()))
        results.push_back(result);
  types.probe(llvm::filter_to_vector(results, [](Value result) { return isa<TensorType>(result.getType()); }),
              roles, suggester);
  std::vector<TensorRow> rows;
  for (Value result : results) {
    auto node = result.getDefiningOp<NodeOp>();
    rows.push_back(isa<TensorType>(result.getType())
                       ? types.describe(result)
                       : TensorRow{.name = node.getName().str(), .source = node.getOp().str()});
  }
  llvm::append_range(rows, listInnerTensors(roles, matches, types));
  return rows;
}

static Report describeFile(const ImportedModel &model, const Roles &roles) {
  Report report{.file = model.filesRead.front(),
                .format = model.format.str(),
                .isText = model.isText,
                .tags = model.tags,
                .tagSets = model.tagSets,
                .functionCount =
                    static_cast<int64_t>(llvm::range_size(model.module.get().getOps<graph::FuncOp>())) - 1,
                .checkpoint = model.checkpoint,
                .unsupported = listUnsupported(*model.module, roles)};
  model.module.get().walk([&](NodeOp) { ++report.nodeCount; });
  graph::TensorLookup lookup(roles.graph);
  for (const ModelSignature &signature : model.signatures)
    report.signatures.push_back(
        {signature.key, describePorts(signature.inputs, lookup), describePorts(signature.outputs, lookup)});
  return report;
}

/// Training leaves `graph.pbtxt` in the folder of its checkpoints. If one there fills any variable, `source`
/// gets it.
static Expected<ImportedModel> importWithCheckpoint(ModelSource &source, MLIRContext *context) {
  Expected<ImportedModel> model = importModel(source, context);
  if (!model || !model->checkpoint.empty() || model->isSelfContained ||
      llvm::none_of(getMainGraph(*model).getOps<NodeOp>(), graph::isVariable))
    return model;
  ModelSource trained = source;
  trained.checkpoint = llvm::sys::path::parent_path(source.path);
  if (trained.checkpoint.empty())
    trained.checkpoint = ".";
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  std::optional<ImportedModel> filled = llvm::expectedToOptional(importModel(trained, context));
  std::optional<std::vector<TensorRow>> variables;
  if (filled)
    variables = llvm::expectedToOptional(listVariables(*filled, getMainGraph(*filled)));
  if (!variables || llvm::all_of(*variables, [](const TensorRow &row) { return row.source.empty(); }))
    return model;
  source = trained;
  return std::move(*filled);
}

static Expected<Report> inspectModel(const Options &options, Matcher matches, MLIRContext *context) {
  ModelSource source = options.model;
  Expected<ImportedModel> model = importWithCheckpoint(source, context);
  if (!model)
    return model.takeError();
  Expected<std::vector<Binding>> assets = readBindings(*model, {});
  if (!assets)
    return assets.takeError();
  Roles roles(*model);
  Report report = describeFile(*model, roles);
  if (Error error = listVariables(*model, roles.graph).moveInto(report.variables))
    return error;

  Suggester suggester(*model, roles, *assets);
  TensorTypes types;
  SmallVector<const Trial *> drawn;
  std::optional<Suggestion> inference = suggester.suggestInference();
  std::optional<Suggestion> training = suggester.suggestTraining();
  for (auto [purpose, suggestion] : {std::pair("inference", &inference), std::pair("training", &training)}) {
    if (*suggestion) {
      report.commands.push_back(makeCommand(purpose, **suggestion, *model, source));
      types.learn(**suggestion);
      drawn.push_back(&(*suggestion)->trial);
    }
  }
  describeRoles(roles, inference && inference->entries.front().signature.empty(), types, report);
  Trial asked;
  if (!options.entries.empty()) {
    asked = tryToCompile(*model, options.entries, {.bindings = *assets});
    drawn = {&asked};
  }
  if (!options.inspect.drawing.empty())
    if (Error error = draw(drawn, *model, roles, options.inspect.drawing))
      return error;
  if (!options.inspect.patterns.empty())
    report.tensors = listTensors(roles, suggester, matches, types);
  return report;
}

Expected<std::vector<std::string>> suggestFlags(const ModelSource &given) {
  std::unique_ptr<MLIRContext> context = createContext();
  // Compiling will say the same.
  ScopedDiagnosticHandler silence(context.get(), [](Diagnostic &) {});
  ModelSource source = given;
  Expected<ImportedModel> model = importWithCheckpoint(source, context.get());
  if (!model)
    return model.takeError();
  // Only TensorFlow can run a part of a model.
  if (model->frontend != &getTensorFlowFrontend())
    return std::vector<std::string>();
  Expected<std::vector<Binding>> assets = readBindings(*model, {});
  if (!assets)
    return assets.takeError();
  Roles roles(*model);
  std::optional<Suggestion> suggestion = Suggester(*model, roles, *assets).suggestInference();
  std::vector<std::string> flags;
  if (source.checkpoint != given.checkpoint)
    flags = {"--checkpoint", source.checkpoint};
  if (suggestion)
    llvm::append_range(flags, suggestion->getFlags(*model));
  return flags;
}

LogicalResult run(const Options &options) {
  std::unique_ptr<MLIRContext> context = createContext();
  DiagnosticPrinter printer(context.get(), options.model.path);
  Expected<std::function<bool(StringRef)>> matches = makeMatcher(options.inspect.patterns);
  if (!matches)
    return sluice::report(matches.takeError());
  Expected<Report> report = namesCheckpoint(options.model.path)
                                ? inspectCheckpoint(options, *matches, context.get())
                                : inspectModel(options, *matches, context.get());
  if (!report)
    return sluice::report(report.takeError());
  if (report->tensors && report->tensors->empty() && !options.inspect.patterns.empty())
    return sluice::report(makeError(
        "no name in {0} matches '{1}'{2}", report->file, llvm::join(options.inspect.patterns, "' or '"),
        report->functionCount > 0 ? "; the nodes of functions in branches and loops are not listed" : ""));
  (options.inspect.json ? printJson : printText)(*report, llvm::outs());
  return success();
}

} // namespace sluice::inspect
