#include "dialects/graph/Nodes.h"

#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::graph {

TensorName parseTensorName(StringRef text) {
  auto [node, suffix] = text.rsplit(':');
  unsigned port = 0;
  if (suffix.getAsInteger(10, port))
    return {text, 0};
  return {node, port};
}

std::string describeNode(Operation *node) {
  std::string name = "node '" + cast<StringAttr>(*node->getInherentAttr("name")).str() + "'";
  if (auto generic = dyn_cast<NodeOp>(node))
    return name + " (" + generic.getOp().str() + ")";
  return name;
}

InFlightDiagnostic emitNodeError(Operation *node) {
  return emitError(node->getLoc()) << describeNode(node) << ": ";
}

LogicalResult checkAgainstSignature(NodeOp node, const Signature &signature) {
  for (const AttributeSignature &attribute : signature.attributes) {
    Attribute value = node.getSettings().get(attribute.name);
    if (!value)
      return emitNodeError(node) << "the attribute '" << attribute.name << "' is missing";
    if (!attribute.admits(value))
      return emitNodeError(node) << "the attribute '" << attribute.name << "' is not a valid "
                                 << attribute.kind;
  }
  std::optional<SmallVector<Type>> inputs = expandPorts(signature.inputs, node.getSettings());
  std::optional<SmallVector<Type>> outputs = expandPorts(signature.outputs, node.getSettings());
  if (!inputs || !outputs)
    return emitNodeError(node) << "its attributes give an impossible number of inputs or outputs";
  if (inputs->size() != node.getInputs().size())
    return emitNodeError(node) << "it takes " << inputs->size() << " inputs, but has "
                               << node.getInputs().size();
  if (outputs->size() != node.getOutputs().size())
    return emitNodeError(node) << "it has " << outputs->size() << " outputs, but output "
                               << node.getOutputs().size() - 1 << " is used";
  for (auto [index, input, expected] : llvm::enumerate(node.getInputs(), *inputs)) {
    Type given = getElement(input);
    if (given != expected && !isa<UnknownType>(given))
      return emitNodeError(node) << "input " << index << " must be " << describeElement(expected)
                                 << ", but is " << describeElement(given);
  }
  return success();
}

TensorType getShapeSetting(NodeOp node, StringRef name) {
  auto setting = node.getSettings().getAs<TypeAttr>(name);
  return setting ? dyn_cast<TensorType>(setting.getValue()) : nullptr;
}

bool isIdentity(NodeOp node) {
  return llvm::is_contained<StringRef>({"Identity", "IdentityN", "RefIdentity", "Snapshot", "StopGradient",
                                        "PreventGradient", "PlaceholderWithDefault"},
                                       node.getOp()) &&
         node.getInputs().size() == node.getOutputs().size();
}

Value skipIdentities(Value value) {
  for (auto node = value.getDefiningOp<NodeOp>(); node && isIdentity(node);
       node = value.getDefiningOp<NodeOp>())
    value = node.getInputs()[cast<OpResult>(value).getResultNumber()];
  return value;
}

ElementsAttr getConstantValue(Value value) {
  auto node = value.getDefiningOp<NodeOp>();
  return node && node.getOp() == "Const" ? node.getSettings().getAs<ElementsAttr>("value") : nullptr;
}

bool isPlaceholder(NodeOp node) { return node.getOp() == "Placeholder" || node.getOp() == "PlaceholderV2"; }

bool isVariable(NodeOp node) {
  return llvm::is_contained<StringRef>({"Variable", "VariableV2", "VarHandleOp"}, node.getOp());
}

} // namespace sluice::graph
