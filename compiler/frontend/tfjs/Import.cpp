// TensorFlow.js's `model.json`, which holds Keras's layers or a GraphDef.
#include "compiler/frontend/keras/Import.h"
#include "compiler/frontend/tensorflow/Import.h"
#include "compiler/frontend/tfjs/Graph.h"
#include "compiler/frontend/tfjs/Shards.h"

#include "llvm/Support/FileSystem.h"

using namespace mlir;
namespace json = llvm::json;

namespace sluice::tfjs {

using keras::Config;

static std::string findModelFile(StringRef path) {
  return llvm::sys::fs::is_directory(path) ? joinPath(path, "model.json") : path.str();
}

/// The converter wraps the description with what an `.h5` file has beside it. TensorFlow.js itself does not,
/// and its layers are those of Keras 2.2.
static keras::Contents takeLayers(json::Object &model) {
  keras::Contents contents;
  json::Value &topology = model["modelTopology"];
  StringRef version = Config(&topology)["keras_version"].text();
  contents.version = version.starts_with("tfjs") ? "2.2.4" : version;
  contents.backend = Config(&topology)["backend"].text();
  json::Object &wrapper = *topology.getAsObject();
  if (json::Value *training = wrapper.get("training_config"))
    contents.training = std::move(*training);
  json::Value *wrapped = wrapper.get("model_config");
  contents.description = std::move(wrapped ? *wrapped : topology);
  return contents;
}

static llvm::Expected<ImportedModel> importWebGraph(Config model, ArrayRef<keras::NamedWeight> weights,
                                                    const ModelSource &source, MLIRContext *context) {
  llvm::Expected<WebGraph> graph = readGraph(model, weights);
  if (!graph)
    return makeError("{0}: {1}", source.path, toString(graph.takeError()));
  llvm::Expected<ImportedModel> imported =
      importGraph({.path = source.path, .meta = std::move(graph->meta)}, source, context);
  if (imported)
    imported->initializers = std::move(graph->initializers);
  return imported;
}

static llvm::Expected<ImportedModel> importWebModel(const ModelSource &source, MLIRContext *context) {
  llvm::Expected<MappedFile> file = mapFile(source.path);
  if (!file)
    return file.takeError();
  llvm::Expected<json::Value> parsed = keras::parseJson(decodeText((*file)->getBuffer()).value_or(""));
  if (!parsed)
    return makeError("{0}: {1}", source.path, toString(parsed.takeError()));
  Config model(&*parsed);
  if (json::Object *root = parsed->getAsObject(); !root || !root->getObject("modelTopology"))
    return makeError("{0}: it lists weights, but holds no layers and no graph", source.path);
  std::vector<std::string> shards;
  auto weights = readShards(model["weightsManifest"], source.path, shards, context);
  if (!weights)
    return makeError("{0}: {1}", source.path, toString(weights.takeError()));
  auto importLayers = [&] {
    keras::Contents contents = takeLayers(*parsed->getAsObject());
    contents.namedWeights = std::move(*weights);
    return keras::importLayers(source, std::move(contents), context);
  };
  llvm::Expected<ImportedModel> imported =
      model["modelTopology"]["node"] ? importWebGraph(model, *weights, source, context) : importLayers();
  if (imported) {
    imported->format = "TensorFlow.js";
    imported->isSelfContained = true;
    llvm::append_range(imported->filesRead, shards);
  }
  return imported;
}

namespace {
struct WebFrontend : Frontend {
  /// The manifest, which may be long, can come first.
  bool recognizes(StringRef path) const override {
    std::string start = decodeText(readStart(findModelFile(path))).value_or("");
    auto has = [&](StringRef word) { return StringRef(start).contains(word); };
    return StringRef(start).ltrim().starts_with("{") &&
           llvm::any_of(ArrayRef<StringRef>({"\"modelTopology\"", "\"weightsManifest\"", "\"graph-model\""}),
                        has);
  }

  llvm::Expected<ImportedModel> import(const ModelSource &source, MLIRContext *context) const override {
    ModelSource file = source;
    file.path = findModelFile(source.path);
    return importWebModel(file, context);
  }

  llvm::Expected<std::string> replaceConstants(const ImportedModel &, DictionaryAttr,
                                               llvm::StringSet<> &) const override {
    return makeError("weights cannot be written into a TensorFlow.js model");
  }
};
} // namespace

} // namespace sluice::tfjs

const sluice::Frontend &sluice::getWebFrontend() {
  static const tfjs::WebFrontend kFrontend;
  return kFrontend;
}
