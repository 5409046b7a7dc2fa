// A functional model lists the calls of each layer, which it names "nodes". An argument refers to a tensor by
// a layer, the number of its call, and the number of the output.
#include "compiler/frontend/keras/Models.h"

#include "compiler/frontend/keras/Call.h"

using namespace mlir;

namespace sluice::keras {

/// Keras 2 marks a literal among a call's inputs as a tensor of this layer.
static constexpr StringLiteral kLiteralLayer = "_CONSTANT_VALUE";

static bool isReference(Config config) {
  return config[0].isText() && config[1].isNumber() &&
         (config[2].isNumber() || config[0].text() == kLiteralLayer);
}

static SmallVector<Config> listReferences(Config config) {
  if (isReference(config))
    return {config};
  SmallVector<Config> references;
  for (Config item : config.items())
    references.append(listReferences(item));
  return references;
}

static const Layer *findPart(const Layer &model, StringRef name) {
  auto found = llvm::find_if(model.parts, [&](const auto &part) { return part->name == name; });
  return found == model.parts.end() ? nullptr : found->get();
}

static ModelInput describeInput(const Layer &layer, Config otherShape, MLIRContext *context) {
  Config shape = layer.config["batch_shape"].orElse(layer.config["batch_input_shape"]).orElse(otherShape);
  Type element = parseElement(layer.config["dtype"], context);
  element = element ? element : Float32Type::get(context);
  auto sizes = llvm::map_to_vector(shape.integers(),
                                   [](int64_t size) { return size < 0 ? ShapedType::kDynamic : size; });
  return {layer.name.str() + (layer.kind == "InputLayer" ? "" : "_input"),
          shape.isList() ? TensorType(RankedTensorType::get(sizes, element))
                         : UnrankedTensorType::get(element)};
}

std::vector<ModelInput> listInputs(const Layer &model, MLIRContext *context) {
  std::vector<ModelInput> inputs;
  if (model.kind == "Sequential" && !model.parts.empty()) {
    const Layer &first = *model.parts.front();
    Config built = model.config["build_input_shape"].orElse(model.description["build_config"]["input_shape"]);
    return first.isModel() ? listInputs(first, context) : std::vector{describeInput(first, built, context)};
  }
  for (Config reference : listReferences(model.config["input_layers"]))
    if (const Layer *layer = findPart(model, reference[0].text()))
      inputs.push_back(describeInput(*layer, {}, context));
  return inputs;
}

std::vector<StringRef> listOutputLayers(const Layer &model) {
  if (model.kind == "Sequential" && !model.parts.empty())
    return {model.parts.back()->name};
  std::vector<StringRef> names;
  for (Config reference : listReferences(model.config["output_layers"]))
    names.push_back(reference[0].text());
  return names;
}

namespace {
/// How far the calls of one layer have come.
struct Progress {
  Layer *layer = nullptr;
  SmallVector<Config> nodes;
  /// Of the calls so far.
  std::vector<Outputs> results;
  /// The number that the file has for the first call.
  int64_t firstNumber = 0;
};

class FunctionalCaller {
public:
  explicit FunctionalCaller(Call &call);
  Outputs run();

private:
  Argument resolve(Config reference, bool isOutput = false);
  Argument readArgument(Config config);
  Arguments readArguments(Config node);
  bool advance(Progress &progress);

  Call &call;
  llvm::MapVector<StringRef, Progress> layers;
  /// An argument refers to a call that has not been made yet.
  bool mustWait = false;
};
} // namespace

FunctionalCaller::FunctionalCaller(Call &call) : call(call) {
  for (auto [part, description] : llvm::zip(call.layer.parts, call.config["layers"].items()))
    layers[part->name] = {part.get(), description["inbound_nodes"].items(), {}, part->isModel() ? 1 : 0};
  // In Keras 2 a model's own definition counts as its first call, unless it has been built later.
  SmallVector<Config> references = listReferences(call.config["output_layers"]);
  for (const Progress &progress : llvm::make_second_range(layers))
    for (Config node : progress.nodes)
      references.append(listReferences(node));
  for (Config reference : references)
    if (auto *found = layers.find(reference[0].text()); found != layers.end() && reference[1].integer() == 0)
      found->second.firstNumber = 0;
}

Argument FunctionalCaller::resolve(Config reference, bool isOutput) {
  if (reference[0].text() == kLiteralLayer)
    return {.literal = reference[2]};
  auto *found = layers.find(reference[0].text());
  if (found == layers.end())
    return {{call.fail("it refers to the layer '" + reference[0].text() + "', which it lacks")}};
  const Progress &progress = found->second;
  int64_t first = progress.firstNumber;
  if (call.network.isAtLeast(3) && isOutput && progress.layer->kind == "Functional")
    first = std::min<int64_t>(reference[1].integer(), 1);
  else if (call.network.isAtLeast(3))
    first = 0;
  size_t node = reference[1].integer() - first;
  size_t output = reference[2].integer();
  if (node >= progress.results.size()) {
    mustWait = true;
    return {};
  }
  if (output >= progress.results[node].size())
    return {{call.fail("it needs more outputs of the layer '" + progress.layer->name + "' than that gives")}};
  return {progress.results[node][output]};
}

Argument FunctionalCaller::readArgument(Config config) {
  if (config["class_name"].text() == "__keras_tensor__")
    return resolve(config["config"]["keras_history"]);
  if (isReference(config))
    return resolve(config);
  Argument argument{.literal = config};
  if (!config["class_name"])
    for (Config item : config.items())
      argument.items.push_back(readArgument(item));
  return argument;
}

Arguments FunctionalCaller::readArguments(Config node) {
  Arguments arguments;
  Config named = node["kwargs"];
  if (call.network.isAtLeast(3) && node["args"]) {
    for (Config item : node["args"].items())
      arguments.positional.push_back(readArgument(item));
  } else if (SmallVector<Config> references = listReferences(node); !references.empty()) {
    // Each part of the first argument repeats the others.
    arguments.positional.push_back(references.size() == 1 ? resolve(references.front()) : readArgument(node));
    named = references.front()[3];
  }
  for (StringRef key : named.keys())
    arguments.named[key.str()] = readArgument(named[key]);
  return arguments;
}

/// Makes the layer's next call, if its arguments are ready.
bool FunctionalCaller::advance(Progress &progress) {
  if (progress.results.size() >= progress.nodes.size())
    return false;
  mustWait = false;
  Arguments arguments = readArguments(progress.nodes[progress.results.size()]);
  if (!mustWait)
    progress.results.push_back(
        callLayer(call.network, *progress.layer, std::move(arguments), call.isTraining));
  return !mustWait;
}

Outputs FunctionalCaller::run() {
  for (auto [index, reference] : llvm::enumerate(listReferences(call.config["input_layers"])))
    layers[reference[0].text()].results = {{{call.input(index), call.mask(index)}}};
  if (llvm::any_of(layers, [](const auto &entry) { return entry.second.layer == nullptr; }))
    return {{call.fail("one of its inputs is not among its layers")}};
  for (bool hasAdvanced = true; hasAdvanced && !call.writer.hasFailed();) {
    hasAdvanced = false;
    for (Progress &progress : llvm::make_second_range(layers))
      while (advance(progress))
        hasAdvanced = true;
  }
  Outputs outputs;
  for (Config reference : listReferences(call.config["output_layers"])) {
    Masked output = resolve(reference, /*isOutput=*/true).value;
    outputs.push_back(output.tensor ? output : Masked{call.fail("its layers do not lead to its outputs")});
  }
  return outputs;
}

Outputs callModel(Call &call) {
  return call.layer.kind == "Sequential" ? callInTurn(call) : FunctionalCaller(call).run();
}

Outputs callInTurn(Call &call) {
  Outputs current = call.inputs;
  for (const std::shared_ptr<Layer> &part : call.layer.parts) {
    if (part->kind == "InputLayer")
      continue;
    Argument argument = current.size() == 1 ? Argument{current.front()} : makeList(current);
    current = callLayer(call.network, *part, {{argument}}, call.isTraining);
  }
  return current;
}

} // namespace sluice::keras
