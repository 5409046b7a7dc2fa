// Each signature's subgraph is written into the module's graph, so that its tensors can be fed and fetched.
#include "compiler/frontend/Frontend.h"
#include "compiler/frontend/tflite/Operators.h"
#include "compiler/frontend/writer/Finish.h"
#include "dialects/graph/DataTypes.h"

using namespace mlir;

namespace sluice::tflite {

static TensorType getInputShape(const TensorInfo &tensor, MLIRContext *context) {
  auto sizes = llvm::map_to_vector(tensor.shapeSignature.empty() ? tensor.shape : tensor.shapeSignature,
                                   [](int64_t size) { return size < 0 ? ShapedType::kDynamic : size; });
  return graph::getShapeType(context, sizes);
}

/// Tensors may have no names, or share one.
static void addPort(std::vector<SignaturePort> &ports, StringRef key, Tensor tensor, TensorType shape,
                    const Quantization &steps) {
  bool isTaken = key.empty() || std::ranges::count(ports, key, &SignaturePort::key) > 0;
  std::string unique = isTaken ? (key + "_" + Twine(ports.size())).str() : key.str();
  ports.push_back({unique, frontend::getTensorName(tensor), shape, ports.size()});
  if (steps.scales.size() == 1)
    ports.back().scale = {steps.scales.front(),
                          steps.zeroPoints.empty() ? 0 : static_cast<int32_t>(steps.zeroPoints.front())};
}

/// The one among `ends`, the subgraph's inputs or outputs, that a signature means. Converters may leave it
/// pointing elsewhere: at the namesake of an input that is returned as it is, or, up to TensorFlow 2.6, at
/// the renamed tensor behind a conversion of type that was added later.
static int64_t findEnd(const Subgraph &subgraph, ArrayRef<int32_t> ends, int64_t named) {
  if (llvm::is_contained(ends, named))
    return named;
  StringRef name = subgraph.tensors[named].name;
  auto [stem, suffix] = name.rsplit('_');
  StringRef original = suffix == "int8" || suffix == "int16" ? stem : name;
  const auto *found = llvm::find_if(
      ends, [&](int32_t end) { return llvm::is_contained({name, original}, subgraph.tensors[end].name); });
  return found == ends.end() ? named : *found;
}

static ModelSignature convertSignature(ModelConverter &converter, const Signature &signature) {
  GraphWriter &writer = converter.writer;
  MLIRContext *context = writer.builder.getContext();
  const Subgraph &subgraph = converter.model.subgraphs[signature.subgraph];
  SubgraphConverter body(converter, subgraph,
                         converter.model.signatures.size() > 1 ? signature.key.str() + "/" : "");
  ModelSignature converted{.key = signature.key.str()};
  for (const Port &port : signature.inputs) {
    int64_t index = findEnd(subgraph, subgraph.inputs, port.tensor);
    const TensorInfo &tensor = subgraph.tensors[index];
    TensorType shape = getInputShape(tensor, context);
    Tensor input = writer.addPlaceholder(body.getName(index), shape.clone(body.getElement(tensor)));
    body.set(index, input);
    addPort(converted.inputs, port.key, input, shape, tensor.quantization);
  }
  body.convertOperators();
  for (const Port &port : signature.outputs) {
    int64_t index = findEnd(subgraph, subgraph.outputs, port.tensor);
    addPort(converted.outputs, port.key, writer.addOutput(body.getName(index) + "/output", body.get(index)),
            graph::getShapeType(context, std::nullopt), subgraph.tensors[index].quantization);
  }
  writer.takeEffects();
  std::ranges::sort(converted.inputs, std::less(), &SignaturePort::key);
  std::ranges::sort(converted.outputs, std::less(), &SignaturePort::key);
  return converted;
}

static llvm::Expected<ImportedModel> importFile(const ModelSource &source, MLIRContext *context) {
  llvm::Expected<MappedFile> file = mapFile(source.path);
  if (!file)
    return file.takeError();
  llvm::Expected<Model> model = readModel(*file, context);
  if (!model)
    return makeError("{0}: {1}", source.path, toString(model.takeError()));
  ImportedModel imported{.format = "TensorFlow Lite",
                         .isSelfContained = true,
                         .module = ModuleOp::create(UnknownLoc::get(context)),
                         .filesRead = {source.path}};
  GraphWriter writer(*imported.module);
  ModelConverter converter{*model, writer};
  for (const Signature &signature : model->signatures)
    imported.signatures.push_back(convertSignature(converter, signature));
  std::ranges::sort(imported.signatures, std::less(), &ModelSignature::key);
  writer.scope = "initializer";
  for (int64_t subgraph : converter.initializers.takeVector())
    if (FlatSymbolRefAttr symbol = converter.convertFunction(subgraph).symbol)
      writer.addTyped("StatefulPartitionedCall", {}, {}, {{"f", symbol}}, /*hasEffects=*/true);
  if (std::string last = writer.takeEffects(); !last.empty())
    imported.initializers.push_back(last);
  if (!model->buffer->isWhole || writer.hasFailed())
    return makeError("{0}: {1}", source.path,
                     model->buffer->isWhole ? StringRef(writer.problem) : StringRef(kDamaged));
  if (llvm::Error error = frontend::finishModel(writer, source.checkpoint, imported))
    return error;
  return imported;
}

namespace {
struct LiteFrontend : Frontend {
  bool recognizes(StringRef path) const override {
    return StringRef(readStart(path)).substr(4).starts_with("TFL3");
  }

  llvm::Expected<ImportedModel> import(const ModelSource &source, MLIRContext *context) const override {
    return importFile(source, context);
  }

  llvm::Expected<std::string> replaceConstants(const ImportedModel &, DictionaryAttr,
                                               llvm::StringSet<> &) const override {
    return makeError("weights cannot be written into a TensorFlow Lite file");
  }
};
} // namespace

} // namespace sluice::tflite

const sluice::Frontend &sluice::getLiteFrontend() {
  static const tflite::LiteFrontend kFrontend;
  return kFrontend;
}

std::vector<StringRef> sluice::listLiteOperators() {
  std::vector<StringRef> names;
  for (const auto &[code, record] : tflite::getOperators())
    names.push_back(record.name);
  llvm::sort(names);
  return names;
}
