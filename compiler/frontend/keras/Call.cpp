#include "compiler/frontend/keras/Call.h"

#include "compiler/frontend/keras/Formula.h"
#include "compiler/frontend/keras/Training.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Marks.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static constexpr int64_t kMostCalls = 100'000;

Type parseElement(Config dtype, MLIRContext *context) {
  static constexpr int kLastDataType = 23;
  StringRef name = dtype.isText() ? dtype.text() : dtype["config"]["name"].text();
  for (int code = 1; code <= kLastDataType; ++code)
    if (Type element = graph::getElementType(context, code);
        element.isIntOrFloat() && describeElement(element) == name)
      return element;
  return name == "string" ? graph::StringType::get(context) : Type();
}

Tensor makeLiteral(GraphWriter &writer, Config literal, Type element) {
  Integers shape;
  double count = 1;
  for (Config level = literal; level.isList(); level = level[0])
    count *= static_cast<double>(shape.emplace_back(level.items().size()));
  SmallVector<Config> leaves = literal.leaves();
  bool areNumbers = llvm::all_of(leaves, [](Config leaf) { return leaf.isNumber() || leaf.isFlag(); });
  if (!areNumbers || !element.isIntOrFloat() || count != static_cast<double>(leaves.size()))
    return writer.fail("an argument is missing, or is no array of numbers");
  auto items = llvm::map_to_vector(leaves, [&](Config leaf) -> Attribute {
    if (element.isFloat())
      return FloatAttr::get(element, leaf.number());
    return IntegerAttr::get(element,
                            APInt(64, std::llrint(leaf.number())).trunc(element.getIntOrFloatBitWidth()));
  });
  return writer.addConstant(DenseElementsAttr::get(RankedTensorType::get(shape, element), items));
}

Outputs listTensors(const Argument &argument) {
  Outputs tensors;
  if (argument.value.tensor)
    tensors.push_back(argument.value);
  for (const Argument &item : argument.items)
    tensors.append(listTensors(item));
  return tensors;
}

Argument makeList(ArrayRef<Masked> tensors) {
  Argument list;
  for (const Masked &tensor : tensors)
    list.items.push_back({tensor});
  return list;
}

Call::Call(Network &network, Layer &layer, Arguments given, Tensor isTraining)
    : network(network), writer(network.writer), layer(layer), config(layer.config),
      arguments(std::move(given)), inputs(listTensors({.items = arguments.positional})),
      isTraining(isTraining) {
  Type declared = parseElement(config["dtype"], writer.builder.getContext());
  element = declared && declared.isF64() ? declared : writer.builder.getF32Type();
  if (inputs.empty())
    inputs = listTensors(argument("inputs"));
  for (auto [input, mask] : llvm::zip(inputs, listTensors(argument("mask"))))
    input.mask = mask.tensor;
  // Keras 3 records the default here, and the model's caller overrides it.
  if (Config fixed = argument("training").literal; fixed.isFlag() && !network.isAtLeast(3))
    this->isTraining = fixed.flag() ? writer.addScalar(writer.builder.getI1Type(), 1) : Tensor();
}

Tensor Call::input(size_t index) {
  if (index >= inputs.size())
    return fail("it has too few inputs");
  return layer.record && (layer.record->traits & TakesFloats) ? convert(inputs[index].tensor, element)
                                                              : inputs[index].tensor;
}

Tensor Call::mask(size_t index) const { return index < inputs.size() ? inputs[index].mask : Tensor(); }

const Argument &Call::argument(StringRef name, size_t position) const {
  static const Argument kAbsent;
  if (position < arguments.positional.size())
    return arguments.positional[position];
  auto found = arguments.named.find(name);
  return found == arguments.named.end() ? kAbsent : found->second;
}

bool Call::hasWeight(StringRef name) const {
  return std::ranges::count(layer.weights, name, &Weight::name) > 0;
}

/// Only training changes a weight, so the read has no place among the effects.
static Tensor readWeight(const Weight &weight) {
  Type element = weight.value.getElementType();
  return weight.handle.writer
      ->addTyped("ReadVariableOp", weight.handle, element, {{"dtype", TypeAttr::get(element)}},
                 /*hasEffects=*/false)
      .front();
}

/// `recurrent_kernel` has the option `recurrent_regularizer`, and `query/kernel` has `kernel_regularizer`.
static Config getWeightOption(Config config, StringRef weight, StringRef option) {
  weight = weight.substr(weight.rfind('/') + 1);
  weight.consume_back("_kernel");
  Config depthwise = weight == "kernel" ? config[("depthwise_" + option).str()] : Config();
  return config[(weight + "_" + option).str()].orElse(depthwise);
}

Weight *Call::findWeight(StringRef name) {
  auto weight = std::ranges::find(layer.weights, name, &Weight::name);
  if (weight == layer.weights.end() || !weight->value) {
    fail("its weight '" + name + "' cannot be found, or told apart from those of a custom layer beside it");
    return nullptr;
  }
  if (weight->handle)
    return &*weight;
  weight->handle = writer.addVariable(layer.path + "/" + weight->name, weight->value);
  if (!layer.isTrainable || !weight->isTrainable) {
    network.untrainable.push_back(getNodeName(weight->handle));
    return &*weight;
  }
  if (DictionaryAttr constraint = readConstraint(*this, getWeightOption(config, name, "constraint")))
    addSetting(weight->handle, {graph::kConstraintSetting, constraint});
  if (Config regularizer = getWeightOption(config, name, "regularizer"))
    regularize(*this, regularizer, readWeight(*weight), /*isActivity=*/false);
  return &*weight;
}

Tensor Call::storedWeight(StringRef name) {
  Weight *weight = findWeight(name);
  return weight ? readWeight(*weight) : fail("");
}

Tensor Call::weight(StringRef name) {
  Tensor stored = storedWeight(name);
  return convert(isHalf(stored.element()) ? dequantize(stored) : stored, element);
}

ArrayRef<int64_t> Call::getWeightShape(StringRef name) {
  Weight *weight = findWeight(name);
  return weight ? weight->value.getShapedType().getShape() : ArrayRef<int64_t>();
}

void Call::updateWeight(StringRef name, Tensor value) {
  if (Weight *weight = findWeight(name))
    network.updates.push_back(writer.addDetached(
        "AssignVariableOp", {weight->handle, convert(value, weight->value.getElementType())}));
}

Tensor Call::finish(Tensor sum) {
  return activate(*this, config["activation"],
                  fromChannelsLast(hasWeight("bias") ? sum + weight("bias") : sum));
}

Tensor Call::toChannelsLast(Tensor x) const {
  if (!isChannelsFirst())
    return x;
  return transpose(x, joinSizes({Integers{0}, emit("Range", {2, emit("Rank", {x}), 1}), Integers{1}}));
}

Tensor Call::fromChannelsLast(Tensor x) const {
  if (!isChannelsFirst())
    return x;
  Tensor last = emit("Rank", {x}) - 1.0;
  return transpose(x, joinSizes({Integers{0}, expand(last, 0), emit("Range", {1, last, 1})}));
}

/// The node is reported as unsupported if an entry needs it, and `--extern` can supply it.
static Tensors callForeign(Call &call) {
  auto inputs = llvm::map_to_vector(call.inputs, [](const Masked &input) { return input.tensor; });
  // A registered class has its package before it.
  StringRef kind = call.layer.kind.substr(call.layer.kind.rfind('>') + 1);
  return call.writer.addTyped(
      ("Keras" + kind).str(), inputs, call.element,
      {{graph::kPythonLayerSetting, call.writer.builder.getStringAttr(call.layer.name)}},
      /*hasEffects=*/false);
}

Outputs callLayer(Network &network, Layer &layer, Arguments arguments, Tensor isTraining) {
  GraphWriter &writer = network.writer;
  llvm::SaveAndRestore scope(writer.scope, layer.path);
  llvm::SaveAndRestore subject(writer.subject, ("the layer '" + layer.path + "' (" + layer.kind + ")").str());
  if (++network.calls > kMostCalls)
    writer.fail("the model calls more than " + Twine(kMostCalls) + " layers");
  if (writer.hasFailed())
    return {{writer.fail("")}};
  Call call(network, layer, std::move(arguments), isTraining);
  Outputs outputs;
  Tensor replaced = applyFormula(call, layer.name);
  if (!replaced)
    replaced = applyFormula(call, layer.kind);
  if (replaced) {
    outputs = {{replaced}};
  } else if (layer.isModel()) {
    outputs = callModel(call);
  } else {
    for (Tensor output : layer.record ? layer.record->apply(call) : callForeign(call))
      outputs.push_back({output});
    int keeping = network.isAtLeast(3) ? KeepsMask | KeepsMaskInKeras3 : KeepsMask;
    if (!outputs.empty())
      outputs.front().mask = layer.record && (layer.record->traits & keeping) ? call.mask() : call.outputMask;
  }
  if (outputs.empty())
    return {{writer.fail("it has no outputs")}};
  regularize(call, layer.kind == "ActivityRegularization" ? call.config : call.config["activity_regularizer"],
             outputs.front().tensor, /*isActivity=*/true);
  if (!layer.path.empty())
    for (Masked &output : outputs)
      output.tensor = writer.addName(layer.path, output.tensor);
  return outputs;
}

} // namespace sluice::keras
