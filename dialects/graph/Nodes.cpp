#include "dialects/graph/Nodes.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/Printable.h"
#include "dialects/graph/Marks.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace sluice::graph {

TensorName parseTensorName(StringRef text) {
  auto [node, suffix] = text.rsplit(':');
  unsigned port = 0;
  if (suffix.getAsInteger(10, port))
    return {text, 0};
  return {node, port};
}

NodeOp createNode(OpBuilder &builder, Location location, StringRef op, StringRef name, ValueRange inputs,
                  ValueRange after, TypeRange outputs, ArrayRef<NamedAttribute> settings) {
  return NodeOp::create(builder, location, outputs, builder.getType<ControlType>(), op, name, inputs, after,
                        ValueRange(), builder.getDictionaryAttr(settings), /*ordered_after=*/nullptr);
}

NodeOp createUnaryNode(OpBuilder &builder, Location location, StringRef op, StringRef name, Value input,
                       ValueRange after) {
  return createNode(builder, location, op, name, input, after, UnrankedTensorType::get(getElement(input)),
                    {{"T", TypeAttr::get(getElement(input))}});
}

NodeOp createConstant(OpBuilder &builder, Location location, StringRef name, ElementsAttr value,
                      ValueRange after) {
  Type element = value.getElementType();
  return createNode(builder, location, "Const", name, {}, after, UnrankedTensorType::get(element),
                    {{"dtype", TypeAttr::get(element)}, {"value", value}});
}

ElementsAttr makeScalar(TypedAttr value) {
  return DenseElementsAttr::get(RankedTensorType::get({}, value.getType()), ArrayRef<Attribute>(value));
}

std::string describeNode(NodeOp node) {
  return escapeUnprintable(("node '" + node.getName() + "' (" + node.getOp() + ")").str());
}

std::string getNodePath(NodeOp node) {
  std::string path = node.getName().str();
  for (auto site = dyn_cast<CallSiteLoc>(node.getLoc()); site; site = dyn_cast<CallSiteLoc>(site.getCaller()))
    if (auto caller = site.getCaller()->findInstanceOf<NameLoc>())
      path.insert(0, caller.getName().str() + "/");
  return path;
}

bool isOpenInput(FuncOp entry, StringRef name) {
  auto names = entry->getAttrOfType<DictionaryAttr>(kOpenInputsAttribute);
  return names && names.contains(name);
}

void markOpenInput(FuncOp entry, StringRef name) {
  NamedAttrList names(entry->getAttrOfType<DictionaryAttr>(kOpenInputsAttribute));
  names.set(name, UnitAttr::get(entry.getContext()));
  entry->setAttr(kOpenInputsAttribute, names.getDictionary(entry.getContext()));
}

InFlightDiagnostic emitNodeError(NodeOp node) {
  return emitError(node->getLoc()) << describeNode(node) << ": ";
}

LogicalResult checkAgainstSignature(NodeOp node, const Signature &signature) {
  for (const AttributeSignature &attribute : signature.attributes) {
    Attribute value = node.getSettings().get(attribute.name);
    if (!value)
      return emitNodeError(node) << "the attribute '" << attribute.name << "' is missing";
    if (!attribute.admits(value))
      return emitNodeError(node) << "the attribute '" << attribute.name << "' is not a valid "
                                 << attribute.kind << (attribute.kind == "tensor" ? ", or is too large" : "");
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

StringRef getTextSetting(NodeOp node, StringRef name) {
  auto text = node.getSettings().getAs<StringAttr>(name);
  return text ? text.getValue() : "";
}

bool isRefForm(NodeOp node) { return node.getOp().starts_with("Ref"); }

bool isOp(NodeOp node, StringRef op) {
  StringRef own = node.getOp();
  own.consume_front("Ref");
  return own == op;
}

static const OpTraits &getTraits(const GraphDialect &dialect, StringRef op) {
  static constexpr OpTraits kUnknown = Trait::Unsupported;
  assert(dialect.findTraits && "the context lacks `registerOpRecords`");
  const OpTraits *traits = dialect.findTraits(op);
  return traits ? *traits : kUnknown;
}

const OpTraits &getTraits(MLIRContext *context, StringRef op) {
  return getTraits(*context->getLoadedDialect<GraphDialect>(), op);
}

const OpTraits &getTraits(NodeOp node) {
  return getTraits(*cast<GraphDialect>(node->getDialect()), node.getOp());
}

Value findInput(NodeOp node, std::optional<int8_t> input) {
  return input && std::cmp_less(*input, node.getInputs().size()) ? node.getInputs()[*input] : Value();
}

bool isIdentity(NodeOp node) {
  return has(node, Trait::Identity) && node.getInputs().size() == node.getOutputs().size();
}

bool isView(NodeOp node) {
  return has(node, Trait::View) && !node.getInputs().empty() && !node.getOutputs().empty() &&
         has(node, Trait::Identity) == isIdentity(node);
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

void addSetting(NodeOp node, StringRef name, Attribute value) {
  NamedAttrList settings(node.getSettings());
  settings.set(name, value);
  node.setSettingsAttr(settings.getDictionary(node.getContext()));
}

std::optional<unsigned> findDequeuedInput(NodeOp node) {
  std::optional<int8_t> input = getTraits(node).dequeuedInput;
  return findInput(node, input) ? std::optional<unsigned>(input) : std::nullopt;
}

} // namespace sluice::graph
