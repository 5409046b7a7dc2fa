#include "compiler/frontend/keras/Layer.h"

#include "llvm/ADT/StringExtras.h"

using llvm::ArrayRef;
using llvm::StringRef;

namespace sluice::keras {

const std::map<StringRef, LayerRecord> &getLayerRecords() {
  static const auto kRecords = [] {
    std::map<StringRef, LayerRecord> records;
    for (ArrayRef<LayerRecord> family :
         {getCoreLayers(), getActivationLayers(), getConvolutionLayers(), getShapeLayers(),
          getNormalizationLayers(), getMergeLayers(), getRecurrentLayers(), getAttentionLayers(),
          getRandomLayers(), getLookupLayers(), getOperationLayers(), getNodeLayers(), getDenseLayers(),
          getPoolingLayers(), getImageLayers(), getAugmentationLayers(), getSpectrogramLayers(),
          getRetiredLayers()})
      for (const LayerRecord &record : family)
        records[record.kind] = record;
    return records;
  }();
  return kRecords;
}

Weights listKernels(Config config, ArrayRef<StringRef> kernels) {
  Weights weights;
  for (StringRef kernel : kernels)
    weights.push_back({kernel.str()});
  if (config["use_bias"].flag(true))
    weights.push_back({"bias"});
  return weights;
}

/// A class of the user's own may have the name of a built-in one. Only `.keras` files can tell.
static bool isBuiltIn(Config description) {
  if (!llvm::is_contained(description.keys(), "module"))
    return true;
  StringRef module = description["module"].text();
  module.consume_front("tensorflow.python.");
  return llvm::is_contained({"keras", "tf_keras"}, module.split('.').first);
}

/// An `.h5` file names no modules, and `Add` is both a layer and an operation. But an operation is never
/// trainable.
static bool isOperation(const Layer &layer) {
  if (Config module = layer.description["module"])
    return module.text().starts_with("keras.src.ops");
  if (layer.isModel() || layer.config["trainable"] || !layer.description["inbound_nodes"][0])
    return false;
  return !layer.record || llvm::is_contained(listFunctions(), llvm::convertToSnakeFromCamelCase(layer.kind));
}

namespace {
struct LayerReader {
  std::shared_ptr<Layer> read(Config description, const Layer *parent, StringRef group = "");
  void readParts(Layer &layer);

  unsigned version;
  /// The layers that several models have in common.
  std::map<double, std::shared_ptr<Layer>> shared;
};
} // namespace

void LayerReader::readParts(Layer &layer) {
  Config config = layer.config;
  auto add = [&](Config description, StringRef group) {
    layer.parts.push_back(read(description, &layer, group));
  };
  if (layer.isModel() || layer.kind == "Pipeline") {
    for (Config part : (config.isList() ? config : config["layers"]).items())
      add(part, "");
  } else if (layer.kind == "Bidirectional") {
    add(config["layer"], "forward_layer");
    add(config["backward_layer"].orElse(config["layer"]), "backward_layer");
  } else if (layer.kind == "TimeDistributed" || layer.kind == "SpectralNormalization") {
    add(config["layer"], "layer");
  } else if (layer.kind == "RNN") {
    add(config["cell"], "cell");
  } else if (layer.kind == "StackedRNNCells") {
    for (Config cell : config["cells"].items())
      add(cell, "");
  }
}

std::shared_ptr<Layer> LayerReader::read(Config description, const Layer *parent, StringRef group) {
  Config identity = description["shared_object_id"];
  if (identity && shared.contains(identity.number()))
    return shared[identity.number()];
  auto layer = std::make_shared<Layer>();
  layer->description = description;
  layer->config = description["config"];
  layer->group = group;
  layer->kind = description["class_name"].text();
  layer->name = description["name"].orElse(layer->config["name"]).text(layer->kind);
  if (parent)
    layer->path =
        (parent->path + (parent->path.empty() ? "" : "/") + (group.empty() ? layer->name : group)).str();
  layer->isTrainable = layer->config["trainable"].flag(true);
  if (auto record = getLayerRecords().find(layer->kind); record != getLayerRecords().end())
    layer->record = &record->second;
  layer->isOperation = version >= 3 && isOperation(*layer);
  if (layer->isOperation)
    layer->record = &getOperationRecord();
  if (!isBuiltIn(description))
    layer->record = nullptr;
  if (layer->record && layer->record->listWeights)
    layer->weights = layer->record->listWeights(layer->config);
  readParts(*layer);
  if (identity)
    shared[identity.number()] = layer;
  return layer;
}

std::shared_ptr<Layer> readLayers(Config model, unsigned version) {
  return LayerReader{version}.read(model, nullptr);
}

} // namespace sluice::keras
