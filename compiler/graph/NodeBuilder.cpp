#include "compiler/graph/NodeBuilder.h"

#include "compiler/graph/Variables.h"
#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

/// Unless the settings say otherwise, all the lists among the inputs are equally long.
void NodeBuilder::deriveFromInputs(const Signature &signature, ValueRange inputs, NamedAttrList &settings) {
  auto mixesTypes = [&](const PortSignature &port) {
    return llvm::any_of(signature.attributes, [&](const AttributeSignature &attribute) {
      return attribute.name == port.typeAttribute && attribute.kind == "list(type)";
    });
  };
  auto isList = [&](const PortSignature &port) { return !port.countAttribute.empty() || mixesTypes(port); };
  int64_t lists = llvm::count_if(signature.inputs, isList);
  int64_t listed = std::max<int64_t>(std::ssize(inputs) - std::ssize(signature.inputs) + lists, 0);
  auto setOnce = [&](StringRef name, Attribute value) {
    if (!name.empty() && !settings.get(name))
      settings.set(name, value);
  };
  for (const PortSignature &port : signature.inputs) {
    ValueRange own = inputs.take_front(isList(port) ? listed / lists : 1);
    inputs = inputs.drop_front(own.size());
    setOnce(port.countAttribute, builder.getI64IntegerAttr(std::ssize(own)));
    if (mixesTypes(port) || !own.empty())
      setOnce(port.typeAttribute, mixesTypes(port) ? listTypes(own) : TypeAttr::get(getElement(own.front())));
  }
}

NodeOp NodeBuilder::add(StringRef op, const Twine &name, ValueRange inputs, ArrayRef<NamedAttribute> given) {
  const Signature &signature = *signatures.find(op);
  NamedAttrList settings(given);
  deriveFromInputs(signature, inputs, settings);
  for (const AttributeSignature &attribute : signature.attributes)
    if (attribute.defaultValue && !settings.get(attribute.name))
      settings.set(attribute.name, attribute.defaultValue);
  if (comesLast)
    settings.set(kLastSetting, builder.getUnitAttr());
  SmallVector<Type> outputs = expandPorts(signature.outputs, settings.getDictionary(builder.getContext()))
                                  .value_or(SmallVector<Type>());
  for (Type &type : outputs)
    type = UnrankedTensorType::get(type);
  StringAttr text = builder.getStringAttr(name);
  return createNode(builder, NameLoc::get(text), op, text, inputs, {}, outputs, settings.getAttrs());
}

ElementsAttr makeFilled(RankedTensorType type, double value) {
  Type element = type.getElementType();
  Attribute item = isa<FloatType>(element) ? Attribute(FloatAttr::get(element, value))
                                           : IntegerAttr::get(element, static_cast<int64_t>(value));
  return DenseElementsAttr::get(type, ArrayRef(item));
}

Value NodeBuilder::addScalar(const Twine &name, Type element, double value) {
  return apply(
      "Const", name, {},
      {{"dtype", TypeAttr::get(element)}, {"value", makeFilled(RankedTensorType::get({}, element), value)}});
}

Value NodeBuilder::convert(Value value, Type element) {
  return getElement(value) == element ? value
                                      : apply("Cast", "cast", value, {{"DstT", TypeAttr::get(element)}});
}

NodeOp NodeBuilder::addVariable(const Twine &name, RankedTensorType type, bool isResource) {
  return add(isResource ? "VarHandleOp" : "VariableV2", name, {},
             {{"dtype", TypeAttr::get(type.getElementType())},
              {"shape", TypeAttr::get(getShapeType(builder.getContext(), type.getShape()))}});
}

void NodeBuilder::keep(NodeOp node) {
  cast<ReturnOp>(node->getBlock()->getTerminator()).getAfterMutable().append(node.getDone());
}

Attribute NodeBuilder::listTypes(ValueRange values) {
  return builder.getTypeArrayAttr(llvm::map_to_vector(values, getElement));
}

} // namespace sluice::graph
