#include "compiler/frontend/tflite/Model.h"

#include "dialects/graph/DataTypes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace sluice::tflite {

namespace {
// The numbers of the fields of the format's tables.
enum ModelField : uint8_t { OperatorCodes = 1, Subgraphs = 2, Buffers = 4, SignatureDefs = 7 };
enum CodeField : uint8_t { NarrowCode = 0, CustomCode = 1, WideCode = 3 };
enum BufferField : uint8_t { BufferData, BufferOffset, BufferSize };
enum SubgraphField : uint8_t { SubgraphTensors, SubgraphInputs, SubgraphOutputs, SubgraphOperators };
enum QuantizationField : uint8_t {
  Scales = 2,
  ZeroPoints = 3,
  DetailsType = 4,
  Details = 5,
  QuantizedAxis = 6
};
enum BlocksField : uint8_t { BlockScales, BlockZeroPoints, BlockSize, BlockShape };
enum SignatureField : uint8_t {
  SignatureInputs = 0,
  SignatureOutputs = 1,
  SignatureKey = 2,
  SignatureGraph = 4
};
enum PortField : uint8_t { PortName, PortTensor };
enum TensorField : uint8_t {
  TensorShape = 0,
  TensorElement = 1,
  TensorBuffer = 2,
  TensorName = 3,
  TensorQuantization = 4,
  TensorIsVariable = 5,
  TensorSparsity = 6,
  TensorShapeSignature = 7,
  TensorExternalBuffer = 10
};
enum OperatorField : uint8_t {
  OperatorCode = 0,
  OperatorInputs = 1,
  OperatorOutputs = 2,
  BuiltinOptions = 4,
  CustomOptions = 5,
  LargeOptionsOffset = 9,
  LargeOptionsSize = 10,
  MoreBuiltinOptions = 12
};

struct ModelReader {
  StringRef readBytes(const FlatTable &table, int data, int offset, int size);
  TensorInfo readTensor(const FlatTable &table);
  ArrayRef<int32_t> readIndices(const FlatTable &table, int field, const Subgraph &subgraph, int32_t least);
  Operator readOperator(const FlatTable &table, const Subgraph &subgraph);
  Subgraph readSubgraph(const FlatTable &table);
  Signature readSignature(const FlatTable &table, ArrayRef<Subgraph> subgraphs);

  template <typename T>
  const T *find(ArrayRef<T> items, uint32_t index) {
    return buffer.check(index < items.size()) ? &items[index] : nullptr;
  }

  FlatBuffer &buffer;
  MLIRContext *context;
  std::vector<FlatTable> codes;
  std::vector<FlatTable> buffers;
};
} // namespace

static constexpr int8_t kInt4Code = 17;
static constexpr uint8_t kBlockwiseDetails = 2;
static constexpr size_t kMostAxes = 16;

Type getElementType(int8_t code, MLIRContext *context) {
  Builder builder(context);
  Type types[] = {builder.getF32Type(),
                  builder.getF16Type(),
                  builder.getI32Type(),
                  builder.getIntegerType(8, /*isSigned=*/false),
                  builder.getI64Type(),
                  graph::StringType::get(context),
                  builder.getI1Type(),
                  builder.getI16Type(),
                  ComplexType::get(builder.getF32Type()),
                  builder.getI8Type(),
                  builder.getF64Type(),
                  ComplexType::get(builder.getF64Type()),
                  builder.getIntegerType(64, /*isSigned=*/false),
                  graph::ResourceType::get(context),
                  graph::VariantType::get(context),
                  builder.getIntegerType(32, /*isSigned=*/false),
                  builder.getIntegerType(16, /*isSigned=*/false),
                  /*int4=*/builder.getI8Type(),
                  builder.getBF16Type()};
  return code >= 0 && code < std::ssize(types) ? types[code] : nullptr;
}

/// In a large file the bytes follow the FlatBuffer. The offset 1 only keeps their place.
StringRef ModelReader::readBytes(const FlatTable &table, int data, int offset, int size) {
  auto start = table.getNumber<uint64_t>(offset);
  if (start <= 1)
    return table.getText(data);
  auto count = table.getNumber<uint64_t>(size);
  StringRef bytes = buffer.content.substr(start, count);
  buffer.check(bytes.size() == count);
  return bytes;
}

static Quantization readQuantization(const FlatTable &table) {
  ArrayRef<float> scales = table.getVector<float>(Scales);
  if (llvm::all_of(scales, [](float scale) { return scale == 0; }))
    return {};
  return {scales, table.getWideVector(ZeroPoints),
          scales.size() > 1 ? table.getNumber<int32_t>(QuantizedAxis) : 0};
}

TensorInfo ModelReader::readTensor(const FlatTable &table) {
  auto code = table.getNumber<int8_t>(TensorElement);
  TensorInfo tensor{.name = table.getText(TensorName),
                    .element = getElementType(code, context),
                    .isInt4 = code == kInt4Code,
                    .shape = table.getVector<int32_t>(TensorShape),
                    .shapeSignature = table.getVector<int32_t>(TensorShapeSignature),
                    .sparsity = table.getTable(TensorSparsity),
                    .isVariable = table.getNumber<uint8_t>(TensorIsVariable) != 0};
  buffer.check(tensor.shape.size() <= kMostAxes && tensor.shapeSignature.size() <= kMostAxes);
  if (auto index = table.getNumber<uint32_t>(TensorBuffer); index != 0)
    if (const auto *data = find<FlatTable>(buffers, index))
      tensor.bytes = readBytes(*data, BufferData, BufferOffset, BufferSize);
  FlatTable quantization = table.getTable(TensorQuantization);
  if (tensor.element && tensor.element.isInteger() && !tensor.element.isInteger(1))
    tensor.quantization = readQuantization(quantization);
  auto details = quantization.getNumber<uint8_t>(DetailsType);
  if (FlatTable blocks = quantization.getTable(Details);
      details == kBlockwiseDetails && !blocks.has(BlockShape)) {
    tensor.quantization = {};
    tensor.blocks = {blocks.getNumber<int32_t>(BlockScales), blocks.getNumber<int32_t>(BlockZeroPoints),
                     blocks.getNumber<int32_t>(BlockSize)};
  }
  // Such as blocks along several axes, and weights in other files.
  if ((details != 0 && !tensor.blocks) || table.getNumber<uint32_t>(TensorExternalBuffer) != 0)
    tensor.element = nullptr;
  return tensor;
}

ArrayRef<int32_t> ModelReader::readIndices(const FlatTable &table, int field, const Subgraph &subgraph,
                                           int32_t least) {
  ArrayRef<int32_t> indices = table.getVector<int32_t>(field);
  auto isValid = [&](int32_t index) { return index >= least && index < std::ssize(subgraph.tensors); };
  return buffer.check(llvm::all_of(indices, isValid)) ? indices : ArrayRef<int32_t>();
}

Operator ModelReader::readOperator(const FlatTable &table, const Subgraph &subgraph) {
  const auto *code = find<FlatTable>(codes, table.getNumber<uint32_t>(OperatorCode));
  if (!code)
    return {};
  return {.code = std::max<int32_t>(code->getNumber<uint8_t>(NarrowCode), code->getNumber<int32_t>(WideCode)),
          .customName = code->getText(CustomCode),
          .inputs = readIndices(table, OperatorInputs, subgraph, kNoTensor),
          .outputs = readIndices(table, OperatorOutputs, subgraph, 0),
          .options = table.getTable(table.has(BuiltinOptions) ? BuiltinOptions : MoreBuiltinOptions),
          .customOptions = readBytes(table, CustomOptions, LargeOptionsOffset, LargeOptionsSize)};
}

Subgraph ModelReader::readSubgraph(const FlatTable &table) {
  Subgraph subgraph;
  for (const FlatTable &tensor : table.getTables(SubgraphTensors))
    subgraph.tensors.push_back(readTensor(tensor));
  subgraph.inputs = readIndices(table, SubgraphInputs, subgraph, 0);
  subgraph.outputs = readIndices(table, SubgraphOutputs, subgraph, 0);
  for (const FlatTable &op : table.getTables(SubgraphOperators))
    subgraph.operators.push_back(readOperator(op, subgraph));
  return subgraph;
}

Signature ModelReader::readSignature(const FlatTable &table, ArrayRef<Subgraph> subgraphs) {
  Signature signature{.key = table.getText(SignatureKey),
                      .subgraph = table.getNumber<uint32_t>(SignatureGraph)};
  const Subgraph *subgraph = find(subgraphs, signature.subgraph);
  auto readPorts = [&](int field) {
    std::vector<Port> ports;
    for (const FlatTable &port : table.getTables(field))
      if (auto index = port.getNumber<uint32_t>(PortTensor);
          subgraph && find<TensorInfo>(subgraph->tensors, index))
        ports.push_back({port.getText(PortName), static_cast<int32_t>(index)});
    return ports;
  };
  signature.inputs = readPorts(SignatureInputs);
  signature.outputs = readPorts(SignatureOutputs);
  return signature;
}

static Signature makeMainSignature(const Subgraph &subgraph) {
  Signature signature{.key = "main"};
  for (int32_t input : subgraph.inputs)
    signature.inputs.push_back({subgraph.tensors[input].name, input});
  for (int32_t output : subgraph.outputs)
    signature.outputs.push_back({subgraph.tensors[output].name, output});
  return signature;
}

llvm::Expected<Model> readModel(const MappedFile &file, MLIRContext *context) {
  context->loadDialect<graph::GraphDialect>();
  Model model{.file = file, .buffer = std::make_unique<FlatBuffer>(file->getBuffer())};
  FlatTable root(*model.buffer, file->getBufferStart());
  ModelReader reader{*model.buffer, context, root.getTables(OperatorCodes), root.getTables(Buffers)};
  for (const FlatTable &subgraph : root.getTables(Subgraphs))
    model.subgraphs.push_back(reader.readSubgraph(subgraph));
  for (const FlatTable &signature : root.getTables(SignatureDefs))
    model.signatures.push_back(reader.readSignature(signature, model.subgraphs));
  if (!model.buffer->isWhole || model.subgraphs.empty())
    return makeError("{0}", kDamaged);
  if (model.signatures.empty())
    model.signatures.push_back(makeMainSignature(model.subgraphs.front()));
  return model;
}

} // namespace sluice::tflite
