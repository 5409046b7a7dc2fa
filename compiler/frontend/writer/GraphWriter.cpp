#include "compiler/frontend/writer/GraphWriter.h"

#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::frontend {

static graph::FuncOp addEmptyFunction(ModuleOp module, StringRef name) {
  OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
  StringAttr symbol = builder.getStringAttr(name);
  auto function =
      graph::FuncOp::create(builder, NameLoc::get(symbol), symbol, nullptr, nullptr, false, nullptr);
  builder.createBlock(&function.getRegion());
  graph::ReturnOp::create(builder, function.getLoc(), ValueRange(), ValueRange());
  return function;
}

GraphWriter::GraphWriter(ModuleOp module)
    : builder(module.getContext()), signatures(module.getContext()), module(module) {
  module.getContext()->loadDialect<graph::GraphDialect>();
  functions.emplace_back(addEmptyFunction(module, graph::kMainGraph), signatures).nodes.comesLast = false;
}

Tensor GraphWriter::fail(const Twine &message) {
  if (problem.empty())
    problem = (subject + (subject.empty() ? "" : ": ") + message).str();
  return addScalar(builder.getF32Type(), 0);
}

/// A colon would be taken for the start of a port.
std::string GraphWriter::makeUnique(const Twine &wanted) {
  std::string base = wanted.str();
  std::ranges::replace(base, ':', '_');
  std::string name = base.empty() ? "tensor" : base;
  while (!names.try_emplace(name, 0).second)
    name = base + "." + std::to_string(++names[base]);
  return name;
}

/// The tensor as the function at that depth sees it.
Value GraphWriter::reach(Tensor tensor, size_t depth) {
  Function &function = functions[depth];
  if (!tensor)
    return reach(fail("an input or a weight is missing"), depth);
  if (depth == 0 || tensor.value.getParentBlock() == function.op.getBody())
    return tensor.value;
  Value outer = reach(tensor, depth - 1);
  Value &inner = function.captures[outer];
  if (!inner)
    inner = function.op.getBody()->addArgument(outer.getType(), function.op.getLoc());
  return inner;
}

Attribute GraphWriter::toAttribute(const Setting &setting) {
  return std::visit(
      llvm::makeVisitor(
          [&](bool flag) -> Attribute { return builder.getBoolAttr(flag); },
          [&](int64_t number) -> Attribute { return builder.getI64IntegerAttr(number); },
          [&](double number) -> Attribute { return builder.getF32FloatAttr(static_cast<float>(number)); },
          [&](StringRef text) -> Attribute { return builder.getStringAttr(text); },
          [&](const Integers &list) -> Attribute { return builder.getI64ArrayAttr(list); },
          [&](Type type) -> Attribute { return TypeAttr::get(type); },
          [&](Attribute attribute) { return attribute; }),
      setting.value);
}

Tensors GraphWriter::finishNode(graph::NodeOp node, bool hasEffects) {
  graph::NodeOp &last = functions.back().lastEffect;
  if (hasEffects && last)
    node.getAfterMutable().append(last.getDone());
  if (hasEffects)
    last = node;
  return llvm::map_to_vector(node.getOutputs(), [&](Value output) { return Tensor{this, output}; });
}

Tensors GraphWriter::addAll(StringRef op, Operands inputs, Settings settings) {
  Type element = builder.getF32Type();
  for (const Operand &input : inputs)
    if (const auto *tensor = std::get_if<Tensor>(&input); tensor && *tensor)
      element = tensor->element();
  SmallVector<Value> values;
  for (const Operand &input : inputs)
    values.push_back(reach(addOperand(input, element), functions.size() - 1));
  NamedAttrList attributes;
  for (const Setting &setting : settings)
    attributes.set(setting.name, toAttribute(setting));
  graph::NodeOp node = functions.back().nodes.add(op, makeName(op), values, attributes.getAttrs());
  bool usesResource =
      llvm::any_of(values, [](Value value) { return isa<graph::ResourceType>(graph::getElement(value)); });
  return finishNode(node, usesResource && signatures.find(op)->isStateful);
}

Tensor GraphWriter::add(StringRef op, Operands inputs, Settings settings) {
  Tensors results = addAll(op, inputs, settings);
  return results.empty() ? fail("its inputs and options do not fit the op " + op) : results.front();
}

Tensors GraphWriter::addTyped(StringRef op, ArrayRef<Tensor> inputs, ArrayRef<Type> elements,
                              ArrayRef<NamedAttribute> settings, bool hasEffects) {
  auto values = llvm::map_to_vector(inputs, [&](Tensor input) { return reach(input, functions.size() - 1); });
  auto types = llvm::map_to_vector(elements, [](Type type) -> Type { return UnrankedTensorType::get(type); });
  NamedAttrList attributes(settings);
  if (const graph::Signature *signature = signatures.find(op))
    for (const graph::AttributeSignature &attribute : signature->attributes)
      if (attribute.defaultValue && !attributes.get(attribute.name))
        attributes.set(attribute.name, attribute.defaultValue);
  StringAttr name = builder.getStringAttr(makeName(op));
  return finishNode(graph::createNode(functions.back().nodes.builder, NameLoc::get(name), op, name, values,
                                      {}, types, attributes.getAttrs()),
                    hasEffects);
}

Tensor GraphWriter::addConstant(ElementsAttr value) {
  StringAttr name = builder.getStringAttr(makeName("Const"));
  return {
      this,
      graph::createConstant(functions.back().nodes.builder, NameLoc::get(name), name, value).getResult(0)};
}

Tensor GraphWriter::addScalar(Type element, double value) {
  if (!element.isIntOrFloat())
    return fail("it computes with a tensor that holds no real numbers");
  return addConstant(graph::makeFilled(RankedTensorType::get({}, element), value));
}

Tensor GraphWriter::addText(StringRef text) {
  return addConstant(
      DenseStringElementsAttr::get(RankedTensorType::get({}, builder.getType<graph::StringType>()), text));
}

Tensor GraphWriter::addFloats(ArrayRef<float> values) {
  return addConstant(
      DenseElementsAttr::get(RankedTensorType::get({std::ssize(values)}, builder.getF32Type()), values));
}

Tensor GraphWriter::addOperand(const Operand &operand, Type element) {
  if (const auto *list = std::get_if<Integers>(&operand))
    return addConstant(builder.getI32TensorAttr(llvm::to_vector_of<int32_t>(*list)));
  if (const auto *integer = std::get_if<int64_t>(&operand))
    return addScalar(builder.getI32Type(), static_cast<int32_t>(*integer));
  if (const auto *number = std::get_if<double>(&operand))
    return addScalar(element, *number);
  return std::get<Tensor>(operand);
}

TensorType getShapeOf(TensorType type) {
  return type.cloneWith(std::nullopt, graph::UnknownType::get(type.getContext()));
}

static NamedAttrList describeContent(TensorType type) {
  return NamedAttrList(
      {{"dtype", TypeAttr::get(type.getElementType())}, {"shape", TypeAttr::get(getShapeOf(type))}});
}

Tensor GraphWriter::addPlaceholder(StringRef name, TensorType type) {
  return {this, functions.front().nodes.apply("Placeholder", makeUnique(name), {}, describeContent(type))};
}

Tensor GraphWriter::addVariable(StringRef name, ElementsAttr value, TensorType widerType) {
  std::string unique = makeUnique(name);
  firstValues.append(unique, value);
  NamedAttrList settings = describeContent(widerType ? widerType : cast<TensorType>(value.getType()));
  return {this, functions.front().nodes.apply("VarHandleOp", unique, {}, settings)};
}

std::string GraphWriter::addDetached(StringRef op, ArrayRef<Tensor> inputs) {
  std::string name = makeName(op);
  functions.front().nodes.add(op, name,
                              llvm::map_to_vector(inputs, [](Tensor input) { return input.value; }));
  return name;
}

void GraphWriter::addCheck(Tensor condition, StringRef message) {
  Tensor text = addText(message);
  addTyped("Assert", {condition, text}, {}, {{"T", builder.getTypeArrayAttr(text.element())}},
           /*hasEffects=*/true);
}

Tensor GraphWriter::addName(StringRef name, Tensor tensor) {
  Value input = reach(tensor, functions.size() - 1);
  return {this, functions.back().nodes.apply("Identity", makeUnique(name), input)};
}

Tensor GraphWriter::addOutput(StringRef name, Tensor tensor) {
  Tensor output = addName(name, tensor);
  if (graph::NodeOp last = functions.back().lastEffect)
    output.value.getDefiningOp<graph::NodeOp>().getAfterMutable().append(last.getDone());
  return output;
}

std::string GraphWriter::takeEffects() {
  graph::NodeOp last = std::exchange(functions.back().lastEffect, nullptr);
  return last ? last.getName().str() : "";
}

Tensors GraphWriter::beginFunction(ArrayRef<Type> elements) {
  graph::FuncOp function = addEmptyFunction(module, makeName("function"));
  functions.emplace_back(function, signatures).nodes.comesLast = false;
  return llvm::map_to_vector(elements, [&](Type element) {
    return Tensor{this, function.getBody()->addArgument(UnrankedTensorType::get(element), function.getLoc())};
  });
}

Tensors GraphWriter::getCaptures() {
  return llvm::map_to_vector(functions.back().captures,
                             [&](const auto &capture) { return Tensor{this, capture.first}; });
}

GraphWriter::Function GraphWriter::endFunction(ArrayRef<Tensor> results) {
  auto values =
      llvm::map_to_vector(results, [&](Tensor result) { return reach(result, functions.size() - 1); });
  Function function = std::move(functions.back());
  functions.pop_back();
  cast<graph::ReturnOp>(function.op.getBody()->getTerminator()).getValuesMutable().assign(values);
  if (function.lastEffect)
    function.nodes.keep(function.lastEffect);
  return function;
}

DictionaryAttr GraphWriter::finish(DictionaryAttr saved) {
  NamedAttrList values(firstValues.getDictionary(builder.getContext()));
  if (saved)
    for (NamedAttribute tensor : saved)
      values.set(tensor.getName(), tensor.getValue());
  OpBuilder start = OpBuilder::atBlockBegin(module.getBody());
  return graph::CheckpointOp::create(start, start.getUnknownLoc(), values.getDictionary(start.getContext()),
                                     nullptr)
      .getTensors();
}

void addSetting(Tensor tensor, NamedAttribute setting) {
  auto node = tensor.value.getDefiningOp<graph::NodeOp>();
  NamedAttrList settings(node.getSettings());
  settings.push_back(setting);
  node.setSettingsAttr(settings.getDictionary(node.getContext()));
}

std::string getNodeName(Tensor tensor) { return tensor.value.getDefiningOp<graph::NodeOp>().getName().str(); }

std::string getTensorName(Tensor tensor) {
  return getNodeName(tensor) + ":" + std::to_string(cast<OpResult>(tensor.value).getResultNumber());
}

} // namespace sluice::frontend
