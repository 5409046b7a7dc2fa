#include "compiler/pipeline/Requests.h"

#include "compiler/graph/InnerNodes.h"
#include "compiler/graph/TensorLookup.h"
#include "compiler/graph/prune/FeedShapes.h"
#include "compiler/graph/training/Training.h"
#include "compiler/pipeline/Trial.h"
#include "compiler/pipeline/guess/Roles.h"
#include "compiler/support/Errors.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Usage.h"
#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Nodes.h"
#include "runtime/formats/Names.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace sluice {

namespace {
struct Request {
  std::vector<SignaturePort> inputs;
  std::vector<SignaturePort> outputs;
  /// By the keys of inputs.
  NamedAttrList state;
  NamedAttrList bound;
  /// Of the labels that `--loss` adds, if the user has given it.
  TensorType labelsShape;
};
} // namespace

static std::string suggestFlags(const ImportedModel &model) {
  std::string flags;
  auto add = [&](StringRef flag, ValueRange tensors) {
    for (Value tensor : tensors)
      flags += " " + flag.str() + " " + getTensorPath(tensor);
  };
  if (model.signatures.empty()) {
    Roles roles(model);
    add("--feed", roles.findFeeds(roles.outputs));
    add("--fetch", roles.outputs);
  } else {
    flags = " --signature " + model.signatures.front().key;
  }
  return "`sluice inspect` prints commands that it has tried, for training too" +
         (flags.empty() ? "" : ". These flags look likely:\n " + flags);
}

Expected<std::vector<EntryOptions>> getDefaultEntries(const ImportedModel &model) {
  if (!model.isSelfContained || model.signatures.empty())
    return makeError("{0} does not say what to compute; name the inputs and outputs. {1}",
                     model.filesRead.front(), suggestFlags(model));
  std::vector<EntryOptions> entries;
  entries.reserve(model.signatures.size());
  for (const ModelSignature &signature : model.signatures)
    entries.push_back({.name = signature.key, .signature = signature.key});
  return entries;
}

static std::string listKeys(const auto &items) {
  auto keys = llvm::map_to_vector(items, [](const auto &item) { return item.key; });
  return keys.empty() ? "none" : llvm::join(keys, ", ");
}

static Expected<Request> findSignature(const ImportedModel &model, StringRef key) {
  auto signature = std::ranges::find(model.signatures, key, &ModelSignature::key);
  if (signature == model.signatures.end())
    return makeError("there is no signature '{0}'; the file has: {1}", key, listKeys(model.signatures));
  return Request{signature->inputs, signature->outputs};
}

static Error applyFeed(const FeedOption &feed, const EntryOptions &entry, Request &request,
                       const ImportedModel &model, MLIRContext *context) {
  TensorType shape = graph::getShapeType(context, feed.shape);
  if (entry.training.addsLabels() && feed.name == graph::kLabelsName) {
    request.labelsShape = shape;
    return Error::success();
  }
  auto input = std::ranges::find(request.inputs, feed.name, &SignaturePort::key);
  if (entry.signature.empty() ||
      (input == request.inputs.end() && graph::findInnerTensor(*model.module, feed.name))) {
    request.inputs.push_back({feed.name, feed.name, shape});
    return Error::success();
  }
  if (input == request.inputs.end())
    return makeError("the signature '{0}' has no input '{1}'; it has: {2}", entry.signature, feed.name,
                     listKeys(request.inputs));
  TensorType merged = graph::mergeShapes(input->shape, shape);
  if (!merged)
    return makeError("the input '{0}' has the shape {1}, which cannot be narrowed to {2}", feed.name,
                     describeShape(input->shape.getShape()), describeShape(shape.getShape()));
  input->shape = merged;
  return Error::success();
}

static SignaturePort *findPort(std::vector<SignaturePort> &ports, StringRef name) {
  auto found = llvm::find_if(ports, [&](const SignaturePort &port) { return port.key == name; });
  if (found == ports.end())
    found = llvm::find_if(
        ports, [&](const SignaturePort &port) { return runtime::isSameTensor(port.tensor, name); });
  return found == ports.end() ? nullptr : &*found;
}

static Error applyState(const NamedValue &state, Request &request, MLIRContext *context) {
  const SignaturePort *input = findPort(request.inputs, state.name);
  if (!input)
    input = &request.inputs.emplace_back(state.name, state.name, graph::getShapeType(context, std::nullopt));
  const SignaturePort *output = findPort(request.outputs, state.value);
  if (!output)
    output = &request.outputs.emplace_back("<" + state.value + ">", state.value);
  if (request.state.set(input->key, StringAttr::get(context, output->key)))
    return makeError("--state names the input '{0}' twice", state.name);
  return Error::success();
}

/// A bound tensor is fed its value. One that the entry is told to feed stays an input.
static void applyBindings(Request &request, const EntryOptions &entry, ArrayRef<Binding> bindings) {
  for (const Binding &binding : bindings) {
    TensorType shape =
        graph::getShapeType(binding.value.getContext(), binding.value.getShapedType().getShape());
    SignaturePort *input = findPort(request.inputs, binding.tensor);
    if (!input)
      input = &request.inputs.emplace_back(binding.tensor, binding.tensor);
    else if (request.state.get(input->key) ||
             llvm::is_contained(llvm::map_range(entry.feeds, std::mem_fn(&FeedOption::name)), input->key))
      continue;
    input->shape = shape;
    request.bound.set(input->key, binding.value);
  }
}

/// `--bind` comes later, and can turn it off again.
static Error switchToTraining(Request &request, const ImportedModel &model, MLIRContext *context) {
  if (!model.inferenceOnlyLayers.empty())
    return makeError(
        "{0}: these layers are not supported in training: {1}. Leave one out with --layer NAME=x",
        model.filesRead.front(), llvm::join(model.inferenceOnlyLayers, ", "));
  auto isOn = DenseElementsAttr::get(RankedTensorType::get({}, IntegerType::get(context, 1)), true);
  applyBindings(request, {}, Binding{model.trainingSwitch, isOn});
  return Error::success();
}

/// Flags that only narrow or carry inputs, or that name one of its outputs, are about the model's one obvious
/// signature.
static EntryOptions withDefaultSignature(const ImportedModel &model, EntryOptions entry) {
  if (!entry.signature.empty() || !entry.fetches.empty() || !entry.targets.empty())
    return entry;
  StringRef named = entry.gradients.empty() ? entry.training.minimized : entry.gradients.front().front();
  for (const ModelSignature &signature : model.signatures) {
    bool isMeant = named.empty() ? !entry.states.empty() || entry.training.hasLoss()
                                 : std::ranges::count(signature.outputs, named, &SignaturePort::key) > 0;
    if (isMeant && (model.signatures.size() == 1 || signature.key == "serving_default"))
      entry.signature = signature.key;
  }
  return entry;
}

static Expected<Request> resolve(const ImportedModel &model, const EntryOptions &entry,
                                 MLIRContext *context) {
  Request request;
  if (!entry.signature.empty())
    if (Error error = findSignature(model, entry.signature).moveInto(request))
      return error;
  for (const FeedOption &feed : entry.feeds)
    if (Error error = applyFeed(feed, entry, request, model, context))
      return error;
  for (const std::string &fetch : entry.fetches)
    if (std::ranges::find(request.outputs, fetch, &SignaturePort::key) == request.outputs.end())
      request.outputs.push_back({fetch, fetch});
  for (const NamedValue &state : entry.states)
    if (Error error = applyState(state, request, context))
      return error;
  if (entry.training.hasLoss() && entry.training.minimized.empty() && request.outputs.size() != 1)
    return makeError(
        "--loss without --minimize compares the entry's one output with the labels, but entry '{0}' has {1}",
        entry.name, request.outputs.size());
  if (request.outputs.empty() && entry.targets.empty() && entry.signature.empty() &&
      entry.gradients.empty() && entry.training.minimized.empty())
    return makeError("entry '{0}' computes nothing; give it a --fetch, a --run or a --signature. {1}",
                     entry.name, suggestFlags(model));
  return request;
}

/// The keys of the ports in the order of the file.
static SmallVector<StringRef> listInFileOrder(ArrayRef<SignaturePort> ports, const NamedAttrList &state = {},
                                              const NamedAttrList &bound = {}) {
  auto sorted = llvm::to_vector(llvm::make_pointer_range(ports));
  std::ranges::sort(sorted, {}, [](const SignaturePort *port) { return std::pair(port->position, port); });
  SmallVector<StringRef> keys;
  for (const SignaturePort *port : sorted)
    if (!state.get(port->key) && !bound.get(port->key))
      keys.push_back(port->key);
  return keys;
}

static NamedScales listScales(ArrayRef<SignaturePort> ports) {
  NamedScales scales;
  for (const SignaturePort &port : ports)
    if (port.scale.scale != 0)
      scales.emplace_back(port.key, port.scale);
  return scales;
}

static bool declaresRank(const graph::TensorLookup &lookup, StringRef tensor) {
  graph::NodeOp node = lookup.lookup(tensor.split(':').first);
  TensorType declared = node && graph::expectsFeed(node) ? graph::getShapeSetting(node, "shape") : nullptr;
  return declared && declared.hasRank();
}

/// A hint only fills in a rank that neither the flags nor the file give.
static void applyHints(Request &request, const EntryOptions &entry, ArrayRef<RankHint> hints,
                       ModuleOp module) {
  if (hints.empty())
    return;
  MLIRContext *context = module.getContext();
  graph::TensorLookup lookup(cast<graph::FuncOp>(SymbolTable::lookupSymbolIn(module, graph::kMainGraph)));
  SmallVector<StringRef> keys = listInFileOrder(request.inputs, request.state, request.bound);
  if (entry.training.addsLabels())
    keys.push_back(graph::kLabelsName);
  for (const RankHint &hint : hints) {
    if (!hint.entry.empty() && hint.entry != entry.name)
      continue;
    const StringRef *key =
        llvm::find_if(keys, [&](StringRef own) { return runtime::isSameTensor(hint.input, own); });
    if (size_t position = 0; key == keys.end() && llvm::to_integer(hint.input, position, 10))
      key = keys.begin() + std::min(position, keys.size());
    if (key == keys.end())
      continue;
    TensorType shape = graph::getShapeType(context, SmallVector<int64_t>(hint.rank, ShapedType::kDynamic));
    if (SignaturePort *input = findPort(request.inputs, *key);
        input && !input->shape.hasRank() && !declaresRank(lookup, input->tensor))
      input->shape = shape;
    if (*key == graph::kLabelsName && !request.labelsShape)
      request.labelsShape = shape;
  }
}

static ArrayAttr listNames(Builder &builder, ArrayRef<std::string> names) {
  return builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(names));
}

static DictionaryAttr describeTraining(Builder &builder, const TrainingOptions &training,
                                       const Request &request, const ImportedModel &model) {
  if (training.minimized.empty() && !training.hasLoss())
    return nullptr;
  NamedAttrList settings = training.describe(builder);
  settings.set("of", builder.getStringAttr(training.minimized.empty() ? request.outputs.front().key
                                                                      : training.minimized));
  if (request.labelsShape)
    settings.set("labels_shape", TypeAttr::get(request.labelsShape));
  if (!training.minimized.empty() && !model.untrainable.empty())
    settings.set("fixed", listNames(builder, model.untrainable));
  if (!training.minimized.empty() && training.hasLoss() && !model.penalty.empty())
    settings.set("penalty", builder.getStringAttr(model.penalty));
  if (!training.minimized.empty() && !model.updates.empty())
    settings.set("updates", listNames(builder, model.updates));
  return settings.getDictionary(builder.getContext());
}

static void createRequest(OpBuilder &builder, const EntryOptions &entry, const Request &request,
                          const ImportedModel &model) {
  StringRef name = entry.name;
  auto gradients = llvm::map_to_vector(
      entry.gradients, [&](ArrayRef<std::string> names) -> Attribute { return listNames(builder, names); });
  auto collect = [&](ArrayRef<SignaturePort> ports, std::string SignaturePort::*field) {
    return builder.getStrArrayAttr(
        llvm::map_to_vector(ports, [&](const SignaturePort &port) { return StringRef(port.*field); }));
  };
  auto shapes =
      llvm::map_to_vector(request.inputs, [](const SignaturePort &port) -> Type { return port.shape; });
  auto toDictionary = [&](const NamedAttrList &list) {
    return list.empty() ? nullptr : list.getDictionary(builder.getContext());
  };
  graph::RequestOp::create(
      builder, builder.getUnknownLoc(), name, collect(request.inputs, &SignaturePort::key),
      collect(request.inputs, &SignaturePort::tensor), builder.getTypeArrayAttr(shapes),
      collect(request.outputs, &SignaturePort::key), collect(request.outputs, &SignaturePort::tensor),
      listNames(builder, entry.targets), name.starts_with("<"), toDictionary(request.state),
      toDictionary(request.bound), gradients.empty() ? nullptr : builder.getArrayAttr(gradients),
      describeTraining(builder, entry.training, request, model),
      entry.fills.empty() ? nullptr : builder.getStringAttr(entry.fills));
}

Error addRequests(ModuleOp module, const ImportedModel &model, ArrayRef<EntryOptions> entries,
                  const RequestSettings &settings) {
  OpBuilder builder = OpBuilder::atBlockBegin(module.getBody());
  std::vector<EntryOptions> all;
  if (!model.initializers.empty())
    all.push_back({.name = "<initializer>", .targets = model.initializers});
  for (const std::string &node : settings.initializers)
    all.push_back({.name = "<initializer " + std::to_string(all.size()) + ">", .targets = {node}});
  if (settings.startsRunners && model.runners.empty())
    return makeError("{0} lists no queue runners; only a MetaGraph or a SavedModel can",
                     model.filesRead.front());
  if (settings.startsRunners && !model.localInitializers.empty())
    all.push_back({.name = "<local variables>", .targets = model.localInitializers});
  for (auto [number, thread] :
       llvm::enumerate(settings.startsRunners ? ArrayRef(model.runners) : ArrayRef<RunnerThread>()))
    all.push_back({.name = "<runner " + std::to_string(number) + ">",
                   .targets = {thread.enqueue},
                   .fills = thread.queue});
  for (const EntryOptions &entry : entries)
    if (TrainingOptions &training = all.emplace_back(withDefaultSignature(model, entry)).training;
        !training.minimized.empty())
      if (Error error = training.takeDefaults(model.trainingDefaults))
        return makeError("{0}: {1}", model.filesRead.front(), toString(std::move(error)));
  for (const EntryOptions &entry : all) {
    Expected<Request> request = resolve(model, entry, module.getContext());
    if (!request)
      return makeError("{0}: {1}", model.filesRead.front(), toString(request.takeError()));
    if (!entry.training.minimized.empty() && !model.trainingSwitch.empty())
      if (Error error = switchToTraining(*request, model, module.getContext()))
        return error;
    applyBindings(*request, entry, settings.bindings);
    applyHints(*request, entry, settings.hints, module);
    createRequest(builder, entry, *request, model);
    setScales(module, entry.name, listScales(request->inputs), listScales(request->outputs));
    if (!entry.signature.empty())
      setFileOrder(module, entry.name, listInFileOrder(request->inputs), listInFileOrder(request->outputs));
  }
  return Error::success();
}

} // namespace sluice
