#include "compiler/frontend/keras/Upgrade.h"

#include "compiler/frontend/keras/Config.h"

#include "llvm/ADT/StringMap.h"

using llvm::ArrayRef;
using llvm::StringRef;
namespace json = llvm::json;

namespace sluice::keras {

static void rename(json::Object &options, StringRef from, StringRef to) {
  if (json::Value *found = options.get(from)) {
    json::Value value = std::move(*found);
    options.erase(from);
    options[to.str()] = std::move(value);
  }
}

static void renameOptions(json::Object &options, StringRef kind) {
  static constexpr std::pair<StringRef, StringRef> kNames[] = {{"atrous_rate", "dilation_rate"},
                                                               {"bias", "use_bias"},
                                                               {"border_mode", "padding"},
                                                               {"b_constraint", "bias_constraint"},
                                                               {"b_regularizer", "bias_regularizer"},
                                                               {"dropout_U", "recurrent_dropout"},
                                                               {"dropout_W", "dropout"},
                                                               {"filter_length", "kernel_size"},
                                                               {"inner_activation", "recurrent_activation"},
                                                               {"input_dtype", "dtype"},
                                                               {"length", "size"},
                                                               {"nb_filter", "filters"},
                                                               {"p", "rate"},
                                                               {"pool_length", "pool_size"},
                                                               {"sigma", "stddev"},
                                                               {"stride", "strides"},
                                                               {"subsample", "strides"},
                                                               {"subsample_length", "strides"},
                                                               {"U_regularizer", "recurrent_regularizer"}};
  for (auto [from, to] : kNames)
    rename(options, from, to);
  std::string weight = kind == "Embedding" ? "embeddings" : "kernel";
  rename(options, "W_constraint", weight + "_constraint");
  rename(options, "W_regularizer", weight + "_regularizer");
  if (kind != "Embedding")
    rename(options, "output_dim", "units");
  json::Array window;
  for (StringRef size : {"nb_row", "nb_col", "kernel_dim1", "kernel_dim2", "kernel_dim3"})
    if (json::Value *found = options.get(size))
      window.push_back(*found);
  if (!window.empty())
    options["kernel_size"] = std::move(window);
}

static StringRef renameKind(StringRef kind) {
  static const llvm::StringMap<StringRef> kKinds = {{"AtrousConvolution1D", "Conv1D"},
                                                    {"AtrousConvolution2D", "Conv2D"},
                                                    {"Convolution1D", "Conv1D"},
                                                    {"Convolution2D", "Conv2D"},
                                                    {"Convolution3D", "Conv3D"},
                                                    {"Deconvolution2D", "Conv2DTranspose"},
                                                    {"SeparableConvolution2D", "SeparableConv2D"},
                                                    {"TimeDistributedDense", "Dense"}};
  return kKinds.contains(kind) ? kKinds.lookup(kind) : kind;
}

/// One that merges by Python code keeps its name, and is then a custom layer.
static StringRef upgradeMerge(json::Object &options) {
  static const llvm::StringMap<StringRef> kKinds = {
      {"ave", "Average"}, {"concat", "Concatenate"}, {"cos", "Dot"}, {"dot", "Dot"},
      {"max", "Maximum"}, {"mul", "Multiply"},       {"sum", "Add"}};
  StringRef mode = options.getString("mode").value_or("");
  StringRef kind = kKinds.contains(mode) ? kKinds.lookup(mode) : "Merge";
  bool isCosine = mode == "cos";
  options["normalize"] = isCosine;
  options["inserts_axis"] = isCosine;
  rename(options, "concat_axis", "axis");
  rename(options, "dot_axes", "axes");
  return kind;
}

/// Four numbers or a dictionary give each side its own margin, and two give them by the axis.
static void upgradePadding(json::Object &options, StringRef kind) {
  Config given(options.get("padding"));
  json::Array margins;
  if (given.isObject()) {
    for (StringRef side : ArrayRef<StringRef>({"top_pad", "bottom_pad", "left_pad", "right_pad"})
                              .take_back(kind.ends_with("1D") ? 2 : 4))
      margins.push_back(given[side].integer());
  } else if (llvm::SmallVector<int64_t> sizes = given.integers(); !kind.ends_with("1D") && sizes.size() < 4) {
    for (int64_t size : sizes)
      margins.insert(margins.end(), {size, size});
  }
  if (!margins.empty())
    options["padding"] = std::move(margins);
}

/// The first `dim_ordering` in the model.
static StringRef findOrdering(Config config) {
  if (config["dim_ordering"])
    return config["dim_ordering"].text();
  for (Config item : config.items())
    if (StringRef found = findOrdering(item); !found.empty())
      return found;
  return "";
}

namespace {
/// Writes a sequential model that starts with a merge of other such models as a functional one.
struct BranchJoiner {
  /// Gives the reference to the output.
  json::Value addChain(json::Array &chain);
  json::Value addLayer(json::Value layer, json::Array operands);

  json::Array layers;
  json::Array inputs;
};

struct Upgrader {
  void upgrade(json::Value &value);
  void upgradeLayer(json::Object &layer, json::Object &options);

  bool isOfKeras1;
  std::string ordering;
};
} // namespace

static json::Array *findArray(json::Value &owner, ArrayRef<StringRef> path) {
  json::Value *value = &owner;
  for (StringRef key : path)
    value = value && value->getAsObject() ? value->getAsObject()->get(key) : nullptr;
  return value ? value->getAsArray() : nullptr;
}

static json::Array *findBranches(json::Array &chain) {
  bool startsWithMerge = !chain.empty() && Config(&chain.front())["class_name"].text() == "Merge";
  return startsWithMerge ? findArray(chain.front(), {"config", "layers"}) : nullptr;
}

json::Value BranchJoiner::addLayer(json::Value layer, json::Array operands) {
  std::string name = Config(&layer)["config"]["name"].text().str();
  json::Array nodes;
  if (!operands.empty())
    nodes.emplace_back(std::move(operands));
  if (json::Object *object = layer.getAsObject())
    (*object)["inbound_nodes"] = std::move(nodes);
  layers.push_back(std::move(layer));
  return json::Array{name, 0, 0};
}

json::Value BranchJoiner::addChain(json::Array &chain) {
  json::Array operands;
  if (json::Array *branches = findBranches(chain)) {
    for (json::Value &branch : json::Array(std::move(*branches)))
      if (json::Array *inner = findArray(branch, {"config"}))
        operands.push_back(addChain(*inner));
  } else if (json::Object *first = chain.empty() ? nullptr : chain.front().getAsObject();
             first && first->getObject("config")) {
    json::Object options = *first->getObject("config");
    options["name"] = options.getString("name").value_or("").str() + "_input";
    inputs.push_back(
        addLayer(json::Object{{"class_name", "InputLayer"}, {"config", std::move(options)}}, {}));
    operands.push_back(inputs.back());
  }
  for (json::Value &layer : chain) {
    json::Value output = addLayer(std::move(layer), std::exchange(operands, {}));
    operands.push_back(std::move(output));
  }
  return operands.empty() ? nullptr : operands.front();
}

void Upgrader::upgradeLayer(json::Object &layer, json::Object &options) {
  std::string kind = layer.getString("class_name").value_or("").str();
  if (kind == "Merge")
    layer["class_name"] = upgradeMerge(options);
  if (isOfKeras1 || kind == "Highway" || kind == "MaxoutDense")
    renameOptions(options, kind);
  if (!isOfKeras1 || kind == "Merge")
    return;
  layer["class_name"] = renameKind(kind).str();
  if (kind.starts_with("ZeroPadding"))
    upgradePadding(options, kind);
  // Some layers do not record it, and then have that of the others.
  if (kind.ends_with("2D") || kind.ends_with("3D"))
    options["data_format"] =
        options.getString("dim_ordering").value_or(ordering) == "th" ? "channels_first" : "channels_last";
}

void Upgrader::upgrade(json::Value &value) {
  if (json::Array *items = value.getAsArray())
    for (json::Value &item : *items)
      upgrade(item);
  json::Object *object = value.getAsObject();
  if (!object)
    return;
  if (json::Array *chain = object->getArray("config"); chain && findBranches(*chain)) {
    BranchJoiner joiner;
    json::Array outputs;
    outputs.push_back(joiner.addChain(*chain));
    (*object)["class_name"] = "Model";
    (*object)["config"] = json::Object{{"layers", std::move(joiner.layers)},
                                       {"input_layers", std::move(joiner.inputs)},
                                       {"output_layers", std::move(outputs)}};
  }
  for (auto &member : *object)
    upgrade(member.second);
  if (json::Object *options = object->getObject("config"))
    upgradeLayer(*object, *options);
}

void upgradeLayers(json::Value &model, bool isOfKeras1) {
  Upgrader{isOfKeras1, isOfKeras1 ? findOrdering(Config(&model)).str() : ""}.upgrade(model);
}

} // namespace sluice::keras
