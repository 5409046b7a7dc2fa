#include "compiler/frontend/tflite/Converter.h"

#include "compiler/frontend/tflite/Operators.h"
#include "dialects/graph/DataTypes.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::tflite {

static constexpr int kDeepestCall = 100;
static constexpr size_t kLongestName = 200;

ModelConverter::Function ModelConverter::convertFunction(int64_t index) {
  llvm::SaveAndRestore nesting(depth, depth + 1);
  auto [known, isNew] = functions.try_emplace(index);
  if (isNew && index >= 0 && index < std::ssize(model.subgraphs) && depth <= kDeepestCall) {
    llvm::SaveAndRestore scope(writer.scope);
    llvm::SaveAndRestore subject(writer.subject);
    const Subgraph &subgraph = model.subgraphs[index];
    SubgraphConverter body(*this, subgraph, "");
    Tensors arguments = writer.beginFunction(llvm::map_to_vector(
        subgraph.inputs, [&](int32_t input) { return body.getElement(subgraph.tensors[input]); }));
    for (auto [input, argument] : llvm::zip(subgraph.inputs, arguments))
      body.set(input, argument);
    body.convertOperators();
    GraphWriter::Function function = writer.endFunction(
        llvm::map_to_vector(subgraph.outputs, [&](int32_t output) { return body.get(output); }));
    known->second = {FlatSymbolRefAttr::get(function.op), function.lastEffect != nullptr};
    if (!function.captures.empty())
      writer.fail("a fused recurrent operator within a branch or a loop is not supported");
  }
  if (!known->second.symbol)
    writer.fail("the subgraph " + Twine(index) + " is missing, calls itself, or is nested too deeply");
  return known->second;
}

/// One scale or zero point for each item along the quantised axis, in a shape that broadcasts.
static Tensor spread(GraphWriter &writer, ArrayRef<float> numbers, const TensorInfo &tensor) {
  if (llvm::all_equal(numbers))
    return writer.addScalar(writer.builder.getF32Type(), numbers.empty() ? 0 : numbers.front());
  // Old files give a bias the axis of its filter.
  int64_t axis = tensor.shape.size() == 1 ? 0 : tensor.quantization.axis;
  if (axis < 0 || axis >= std::ssize(tensor.shape) || tensor.shape[axis] != std::ssize(numbers))
    return writer.fail("the scales of the tensor '" + tensor.name + "' do not fit its shape");
  Integers shape(tensor.shape.size() - axis, 1);
  shape.front() = std::ssize(numbers);
  return reshape(writer.addFloats(numbers), shape);
}

static Tensor getZeroPoints(GraphWriter &writer, const TensorInfo &tensor) {
  auto toFloat = [](int64_t point) { return static_cast<float>(point); };
  return spread(writer, llvm::map_to_vector(tensor.quantization.zeroPoints, toFloat), tensor);
}

Tensor dequantize(Tensor stored, const TensorInfo &tensor) {
  if (!tensor.isQuantized())
    return stored;
  GraphWriter &writer = *stored.writer;
  return frontend::dequantize(stored, spread(writer, tensor.quantization.scales, tensor),
                              getZeroPoints(writer, tensor));
}

Tensor quantize(Tensor real, const TensorInfo &tensor) {
  if (!tensor.isQuantized())
    return real;
  GraphWriter &writer = *real.writer;
  Tensor steps = toFloat32(real) / spread(writer, tensor.quantization.scales, tensor);
  double count =
      std::ldexp(1.0, tensor.isInt4 ? 4 : static_cast<int>(tensor.element.getIntOrFloatBitWidth()));
  double least = tensor.element.isUnsignedInteger() ? 0 : -count / 2;
  // A float32 cannot hold the greatest int32.
  double most = std::floor(std::nextafter(static_cast<float>(least + count), 0.0F));
  return saturate(steps + getZeroPoints(writer, tensor), least, most, tensor.element);
}

/// The converter joins the names of all the ops that it has fused.
std::string SubgraphConverter::getName(int32_t tensor) const {
  StringRef name = subgraph.tensors[tensor].name.split(';').first.take_front(kLongestName);
  name.consume_back(":0");
  return prefix + name.str();
}

Type SubgraphConverter::getElement(const TensorInfo &tensor) {
  if (tensor.element)
    return tensor.element;
  return writer.fail("the type or the storage of the tensor '" + tensor.name + "' is not supported")
      .element();
}

Tensor SubgraphConverter::getHandle(int32_t index) {
  static constexpr double kMostStateElements = 1 << 28;
  const TensorInfo &tensor = subgraph.tensors[index];
  if (values[index])
    return values[index];
  double count = 1;
  for (int32_t size : tensor.shape)
    count *= size > 0 ? size : kMostStateElements + 1;
  if (count > kMostStateElements || !getElement(tensor).isIntOrFloat())
    return writer.fail("the variable '" + tensor.name + "' has no usable type and shape");
  auto type = RankedTensorType::get(llvm::to_vector_of<int64_t>(tensor.shape), getElement(tensor));
  int64_t zero = tensor.quantization.zeroPoints.empty() ? 0 : tensor.quantization.zeroPoints.front().value();
  return values[index] =
             writer.addVariable(getName(index), graph::makeFilled(type, static_cast<int16_t>(zero)));
}

Tensor SubgraphConverter::get(int32_t index) {
  const TensorInfo &tensor = subgraph.tensors[index];
  if (tensor.isVariable)
    return readVariable(getHandle(index), getElement(tensor));
  if (values[index])
    return values[index];
  if (getElement(tensor) != tensor.element)
    return writer.fail("");
  if (tensor.bytes.empty() && !tensor.sparsity && !llvm::is_contained(tensor.shape, 0))
    return writer.fail("nothing gives the tensor '" + tensor.name + "' a value");
  llvm::Expected<ElementsAttr> value = readConstant(tensor, parent.model.file);
  Tensor constant = value ? writer.addConstant(*value) : writer.fail(toString(value.takeError()));
  return values[index] = tensor.blocks ? dequantizeBlocks(constant, tensor, *tensor.blocks) : constant;
}

Tensor SubgraphConverter::dequantizeBlocks(Tensor codes, const TensorInfo &tensor, Blocks blocks) {
  auto isPlain = [&](int32_t index) {
    return index >= 0 && index < std::ssize(subgraph.tensors) && !subgraph.tensors[index].blocks;
  };
  bool hasZeroPoints = blocks.zeroPoints > 0;
  if (blocks.size <= 0 || tensor.shape.empty() || tensor.shape.back() % blocks.size != 0 ||
      !isPlain(blocks.scales) || (hasZeroPoints && !isPlain(blocks.zeroPoints)))
    return writer.fail("the blocks of the tensor '" + tensor.name + "' do not fit it");
  auto readColumn = [&](int32_t index) { return reshape(toFloat32(get(index)), Integers{-1, 1}); };
  Tensor scales = readColumn(blocks.scales);
  Tensor zeroPoints =
      hasZeroPoints ? readColumn(blocks.zeroPoints) : writer.addScalar(writer.builder.getF32Type(), 0);
  Tensor reals = frontend::dequantize(reshape(codes, Integers{-1, blocks.size}), scales, zeroPoints);
  return reshape(reals, Integers(tensor.shape.begin(), tensor.shape.end()));
}

const TensorInfo &SubgraphConverter::inputInfo(size_t input) {
  static const TensorInfo kMissing;
  if (has(input))
    return subgraph.tensors[op->inputs[input]];
  writer.fail("it lacks input " + Twine(input));
  return kMissing;
}

const TensorInfo &SubgraphConverter::outputInfo(size_t output) {
  static const TensorInfo kMissing;
  if (output < op->outputs.size())
    return subgraph.tensors[op->outputs[output]];
  writer.fail("it lacks output " + Twine(output));
  return kMissing;
}

Tensor SubgraphConverter::stored(size_t input) {
  return has(input) ? get(op->inputs[input]) : writer.fail("it lacks input " + Twine(input));
}

Tensor SubgraphConverter::real(size_t input) { return dequantize(stored(input), inputInfo(input)); }

Tensor SubgraphConverter::roundFactor(Tensor x, int64_t rowRank) {
  const TensorInfo &weights = inputInfo(1);
  bool isDynamic = stored(0).element().isF32() && weights.isQuantized() && weights.element.isInteger(8) &&
                   !weights.bytes.empty();
  return isDynamic ? emit("_RoundRows", {x}, {{"row_rank", rowRank}}) : x;
}

Tensor SubgraphConverter::aligned(size_t input) {
  const TensorInfo &tensor = inputInfo(input);
  // Gathering from quantised weights gives floats.
  bool isKept = !tensor.isQuantized() || tensor.quantization == outputInfo().quantization ||
                (!outputInfo().isQuantized() && tensor.element == outputInfo().element);
  return isKept ? stored(input) : quantize(real(input), outputInfo());
}

Tensors SubgraphConverter::allStored() {
  return llvm::map_to_vector(llvm::seq(op->inputs.size()), [&](size_t input) { return stored(input); });
}

SmallVector<Type> SubgraphConverter::getOutputElements() {
  return llvm::map_to_vector(op->outputs,
                             [&](int32_t output) { return getElement(subgraph.tensors[output]); });
}

Tensor SubgraphConverter::addBias(Tensor sum, size_t bias, size_t data, size_t weights) {
  if (!has(bias))
    return sum;
  if (!inputInfo(data).isQuantized() || !inputInfo(weights).isQuantized() ||
      !stored(bias).element().isInteger())
    return sum + real(bias);
  Tensor scales = writer.addFloats(inputInfo(weights).quantization.scales);
  return sum + toFloat32(stored(bias)) * (scales * inputInfo(data).quantization.scales.front());
}

void SubgraphConverter::update(size_t input, Tensor value) {
  if (inputInfo(input).isVariable)
    assignVariable(getHandle(op->inputs[input]), store(value, inputInfo(input)));
}

int64_t SubgraphConverter::integer(StringRef option) const {
  auto value = dyn_cast_or_null<IntegerAttr>(options.get(option));
  return value ? value.getValue().getSExtValue() : 0;
}

double SubgraphConverter::number(StringRef option) const {
  return cast<FloatAttr>(options.get(option)).getValueAsDouble();
}

Tensor SubgraphConverter::activate(Tensor x) {
  enum Activation : uint8_t { None, Relu, ReluN1To1, Relu6, Tanh };
  switch (integer("activation")) {
  case None:
    return x;
  case Relu:
    return emit("Relu", {x});
  case ReluN1To1:
    return clip(x, -1, 1);
  case Relu6:
    return emit("Relu6", {x});
  case Tanh:
    return emit("Tanh", {x});
  default:
    return writer.fail("its fused activation is not supported");
  }
}

Tensor SubgraphConverter::store(Tensor value, const TensorInfo &tensor) {
  if (value.element().isF16() && getElement(tensor).isF32())
    return frontend::dequantize(value);
  return convert(value.element().isFloat() ? quantize(value, tensor) : value, getElement(tensor));
}

Tensors SubgraphConverter::convertOperator() {
  const OperatorRecord *record = findOperator(op->code);
  writer.subject = "the operator " + getOperatorName(*op) + " at '" + writer.scope + "'";
  options = record ? readOptions(record->options, op->options, writer) : NamedAttrList();
  if (!record)
    return convertUnknown(*this);
  return record->convert ? record->convert(*this) : convertDirectly(*this, *record);
}

void SubgraphConverter::convertOperators() {
  for (const Operator &next : subgraph.operators) {
    op = &next;
    writer.scope = op->outputs.empty() ? prefix + getOperatorName(*op) : getName(op->outputs.front());
    Tensors results = convertOperator();
    if (results.size() != op->outputs.size())
      writer.fail("it has the wrong number of outputs");
    if (writer.hasFailed())
      return;
    for (auto [output, result] : llvm::zip(op->outputs, results))
      values[output] = writer.addName(getName(output), store(result, subgraph.tensors[output]));
  }
  writer.subject.clear();
}

} // namespace sluice::tflite
