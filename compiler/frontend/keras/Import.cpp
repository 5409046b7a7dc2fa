#include "compiler/frontend/keras/Import.h"

#include "compiler/frontend/keras/Archive.h"
#include "compiler/frontend/keras/Call.h"
#include "compiler/frontend/keras/Models.h"
#include "compiler/frontend/keras/Training.h"
#include "compiler/frontend/keras/Upgrade.h"
#include "compiler/frontend/writer/Finish.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Marks.h"
#include "llvm/ADT/StringExtras.h"

#include "llvm/Support/FileSystem.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace sluice::keras {

static constexpr StringLiteral kTrainingSwitch = "keras_learning_phase";

namespace {
struct LoadedModel {
  Contents contents;
  llvm::VersionTuple version;
  std::shared_ptr<Layer> root;
  /// `--checkpoint`, unless that has named Keras's own weights.
  StringRef checkpoint;
};
} // namespace

static bool isHdf5(StringRef path) { return StringRef(readStart(path)).starts_with(kHdf5Mark); }

static bool isArchive(StringRef path) {
  return hasMember(path, kConfigMember) &&
         (hasMember(path, kWeightsMember) || hasMember(path, kMetadataMember));
}

static Error openWeights(Expected<MappedFile> file, Contents &contents) {
  return file ? Hdf5File::open(*file).moveInto(contents.weights) : file.takeError();
}

static Expected<llvm::json::Value> readJson(Expected<MappedFile> file) {
  return file ? parseJson(decodeText((*file)->getBuffer()).value_or("")) : file.takeError();
}

static Error readHdf5Model(StringRef path, Contents &contents) {
  if (Error error = openWeights(mapFile(path), contents))
    return error;
  std::string description = contents.weights->readText("", "model_config");
  if (description.empty())
    return makeError(
        "it holds weights, but not the layers that they belong to. Name the JSON that "
        "`model.to_json()` gives, and this file as --checkpoint; or save the model with `model.save`");
  contents.version = contents.weights->readText("", "keras_version");
  contents.backend = contents.weights->readText("", "backend");
  if (std::string training = contents.weights->readText("", "training_config"); !training.empty())
    if (Error error = parseJson(training).moveInto(contents.training))
      return error;
  return parseJson(description).moveInto(contents.description);
}

static Error readArchive(StringRef path, Contents &contents) {
  Expected<llvm::json::Value> metadata = readJson(readMember(path, kMetadataMember));
  if (!metadata)
    return metadata.takeError();
  contents.version = Config(&*metadata)["keras_version"].text();
  if (Error error = readJson(readMember(path, kConfigMember)).moveInto(contents.description))
    return error;
  return openWeights(readMember(path, kWeightsMember), contents);
}

/// Keras 3 does not write its version here, so it is taken for a recent one.
static Error readArchitecture(StringRef path, Contents &contents) {
  if (Error error = readJson(mapFile(path)).moveInto(contents.description))
    return error;
  Config description(&contents.description);
  contents.version = description["keras_version"].text(description["module"] ? "3.12" : "");
  contents.backend = description["backend"].text();
  return Error::success();
}

static Expected<Contents> readContents(StringRef path) {
  Contents contents;
  Error (*read)(StringRef, Contents &) = isArchive(path) ? readArchive : readArchitecture;
  if (Error error = (isHdf5(path) ? readHdf5Model : read)(path, contents))
    return error;
  return contents;
}

static Error readVocabularies(StringRef path, Layer &root) {
  for (Layer *layer : listLayers(root)) {
    std::string member = "assets" + layer->folder + "/vocabulary.txt";
    if (!layer->config["vocabulary_size"] || !layer->record || !hasMember(path, member))
      continue;
    Expected<MappedFile> file = readMember(path, member);
    if (!file)
      return file.takeError();
    layer->vocabulary = (*file)->getBuffer().str();
  }
  return Error::success();
}

static Error load(StringRef path, StringRef checkpoint, MLIRContext *context, LoadedModel &model) {
  context->loadDialect<graph::GraphDialect>();
  Contents &contents = model.contents;
  // It may end in a word such as `-tf`.
  StringRef numbers = StringRef(contents.version).take_while([](char letter) {
    return llvm::isDigit(letter) || letter == '.';
  });
  if (model.version.tryParse(numbers.rtrim('.')) || model.version < llvm::VersionTuple(1, 1))
    return makeError(
        "it does not say that it is from Keras 1.1 or later, and the layers of older ones are not supported");
  if (model.version.getMajor() < 3)
    upgradeLayers(contents.description, model.version.getMajor() == 1);
  if (isHdf5(checkpoint)) {
    if (Error error = openWeights(mapFile(checkpoint), contents))
      return makeError("{0}: {1}", checkpoint, toString(std::move(error)));
  } else {
    model.checkpoint = checkpoint;
  }
  model.root = readLayers(Config(&contents.description), model.version.getMajor());
  if (!model.root->isModel() || model.root->parts.empty())
    return makeError(
        "the model is of the class '{0}', whose Python code says how its layers are connected, and "
        "the file does not. With that code, write a SavedModel by `model.export(folder)`",
        model.root->kind);
  if (contents.namedWeights && !contents.weights)
    return bindWeights(*model.root, *contents.namedWeights);
  if (!contents.weights)
    return makeError(
        "it holds a model's layers, but not their weights; name the .h5 file of those as --checkpoint");
  if (Error error = bindWeights(*model.root, *contents.weights, model.version.getMajor(), context))
    return error;
  return readVocabularies(path, *model.root);
}

static void addPort(std::vector<SignaturePort> &ports, StringRef name, Tensor tensor, TensorType shape) {
  std::string key = name.str();
  for (int number = 1; std::ranges::count(ports, key, &SignaturePort::key) > 0; ++number)
    key = (name + "_" + Twine(number)).str();
  ports.push_back({key, frontend::getTensorName(tensor), shape, ports.size()});
}

/// A layer with mixed precision gives 16 bits, though it has computed with more.
static Tensor narrowOutput(Tensor output, Layer &root, StringRef layerName) {
  auto last = std::ranges::find(root.parts, layerName, &Layer::name);
  Config policy = last == root.parts.end() || (*last)->isModel() ? Config() : (*last)->config["dtype"];
  StringRef name = policy["config"]["name"].orElse(policy).text();
  if (!name.ends_with("float16") || !output.element().isF32())
    return output;
  Builder &builder = output.writer->builder;
  output =
      frontend::convert(output, name.ends_with("bfloat16") ? builder.getBF16Type() : builder.getF16Type());
  frontend::addSetting(output, {graph::kNarrowsOutputMark, builder.getBoolAttr(true)});
  return output;
}

static ModelSignature writeSignature(Network &network, Layer &root) {
  GraphWriter &writer = network.writer;
  MLIRContext *context = writer.builder.getContext();
  ModelSignature signature{.key = "main"};
  Outputs inputs;
  for (const ModelInput &input : listInputs(root, context)) {
    Tensor tensor = inputs.emplace_back(writer.addPlaceholder(input.name, input.type)).tensor;
    addPort(signature.inputs, input.name, tensor, frontend::getShapeOf(input.type));
  }
  Outputs outputs = callLayer(network, root, {{makeList(inputs)}}, network.isTraining);
  std::vector<StringRef> names = listOutputLayers(root);
  names.resize(outputs.size(), names.empty() ? "output" : names.back());
  for (auto [name, output] : llvm::zip(names, outputs))
    addPort(signature.outputs, name,
            writer.addOutput((name + "/output").str(), narrowOutput(output.tensor, root, name)),
            graph::getShapeType(context, std::nullopt));
  std::ranges::sort(signature.inputs, std::less(), &SignaturePort::key);
  std::ranges::sort(signature.outputs, std::less(), &SignaturePort::key);
  return signature;
}

/// Keras 1 does not record its back end. But TensorFlow's names of weights end in a port, and Theano's do
/// not.
static bool isOfTheano(const LoadedModel &model) {
  if (model.version.getMajor() > 1 || !model.contents.backend.empty())
    return model.contents.backend == "theano";
  for (Layer *layer : listLayers(*model.root))
    for (const Weight &weight : layer->weights)
      if (weight.path.ends_with(":0"))
        return false;
  return true;
}

static void describeTraining(Network &network, const Contents &contents, ImportedModel &model) {
  model.untrainable = std::move(network.untrainable);
  model.updates = std::move(network.updates);
  model.inferenceOnlyLayers = std::move(network.inferenceOnlyLayers);
  if (!network.penalties.empty())
    model.penalty = frontend::getTensorName(network.writer.addName(
        "keras_penalty", frontend::emit("AddN", llvm::to_vector_of<frontend::Operand>(network.penalties))));
  std::vector<std::string> outputs(model.signatures.front().outputs.size());
  for (const SignaturePort &port : model.signatures.front().outputs)
    outputs[port.position] = port.key;
  model.trainingDefaults = readTrainingDefaults(
      Config(&contents.training).orElse(Config(&contents.description)["compile_config"]), outputs);
}

Expected<ImportedModel> importLayers(const ModelSource &source, Contents contents, MLIRContext *context) {
  LoadedModel model{std::move(contents)};
  if (Error error = load(source.path, source.checkpoint, context, model))
    return makeError("{0}: {1}", source.path, toString(std::move(error)));
  ImportedModel imported{.format = "Keras",
                         .isSelfContained = true,
                         .module = ModuleOp::create(UnknownLoc::get(context)),
                         .trainingSwitch = kTrainingSwitch.str(),
                         .filesRead = {source.path}};
  if (model.checkpoint != source.checkpoint)
    imported.filesRead.push_back(imported.checkpoint = source.checkpoint);
  GraphWriter writer(*imported.module);
  Tensor isTraining = writer.addName(kTrainingSwitch, writer.addScalar(writer.builder.getI1Type(), 0));
  bool isStandalone = model.version < llvm::VersionTuple(2, 4) && !model.contents.version.ends_with("-tf");
  Network network{writer, model.version, isOfTheano(model), isStandalone, isTraining, source.layerFormulas};
  imported.signatures = {writeSignature(network, *model.root)};
  imported.initializers = std::move(network.initializers);
  describeTraining(network, model.contents, imported);
  if (writer.hasFailed())
    return makeError("{0}: {1}", source.path, writer.problem);
  for (const std::string &key : llvm::make_first_range(source.layerFormulas))
    if (!network.usedFormulas.contains(key))
      return makeError("--layer names '{0}', but no layer has that name, class or activation", key);
  if (Error error = frontend::finishModel(writer, model.checkpoint, imported))
    return error;
  return imported;
}

/// Each weight keeps its place in the file, and all else stays as it is.
static Expected<std::string> replaceWeights(StringRef path, DictionaryAttr values,
                                            llvm::StringSet<> &replaced) {
  if (llvm::sys::fs::is_directory(path))
    return makeError("weights can be written into a .keras or .h5 file, but not into a folder");
  LoadedModel model;
  if (Error error = readContents(path).moveInto(model.contents))
    return error;
  if (Error error = load(path, "", values.getContext(), model))
    return error;
  std::string content = model.contents.weights->content->getBuffer().str();
  for (Layer *layer : listLayers(*model.root)) {
    for (const Weight &weight : layer->weights) {
      std::string name = layer->path + "/" + weight.name;
      auto value = values.getAs<ElementsAttr>(name);
      if (!value || !weight.value || !isa<FloatType>(value.getElementType()))
        continue;
      std::optional<size_t> offset = model.contents.weights->locate(weight.path);
      if (!offset || value.getType() != weight.value.getType())
        return makeError("the weight '{0}' is compressed in the file, or has another type there", name);
      content.replace(*offset, countBytes(value.getShapedType()), copyBytes(value));
      replaced.insert(name);
    }
  }
  return isHdf5(path) ? Expected<std::string>(std::move(content))
                      : replaceMember(path, kWeightsMember, content);
}

namespace {
struct KerasFrontend : Frontend {
  bool recognizes(StringRef path) const override {
    std::string start = decodeText(readStart(path)).value_or("");
    bool isArchitecture =
        StringRef(start).ltrim().starts_with("{") && StringRef(start).contains("\"class_name\"");
    return isArchitecture || isHdf5(path) || isArchive(path);
  }

  Expected<ImportedModel> import(const ModelSource &source, MLIRContext *context) const override {
    Expected<Contents> contents = readContents(source.path);
    if (!contents)
      return makeError("{0}: {1}", source.path, toString(contents.takeError()));
    return importLayers(source, std::move(*contents), context);
  }

  Expected<std::string> replaceConstants(const ImportedModel &model, DictionaryAttr values,
                                         llvm::StringSet<> &replaced) const override {
    return replaceWeights(model.filesRead.front(), values, replaced);
  }
};
} // namespace

} // namespace sluice::keras

const sluice::Frontend &sluice::getKerasFrontend() {
  static const keras::KerasFrontend kFrontend;
  return kFrontend;
}

std::vector<StringRef> sluice::listKerasLayers() {
  auto kinds = llvm::make_first_range(keras::getLayerRecords());
  return {kinds.begin(), kinds.end()};
}

std::vector<StringRef> sluice::listKerasFunctions() { return keras::listFunctions(); }
