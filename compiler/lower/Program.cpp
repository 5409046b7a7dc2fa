#include "compiler/lower/Program.h"

#include "compiler/graph/Variables.h"
#include "compiler/lower/formulas/Narrow.h"
#include "compiler/prim/builder/Folding.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/Nodes.h"
#include "runtime/formats/Crc32c.h"
#include "runtime/formats/SavedStrings.h"

using namespace mlir;

namespace sluice::lower {

static constexpr int64_t kMostSearchedStrings = 1 << 16;

LogicalResult checkPortType(Location location, const Twine &port, TensorType type) {
  if (!getDType(getLoweredElement(type.getElementType())) || getHolder(type.getElementType()))
    return emitError(location) << port << " has the type " << describeElement(type.getElementType())
                               << ", which is not supported";
  if (type.hasRank() && type.getRank() > SLUICE_MAX_RANK)
    return emitError(location) << port << " has more than " << SLUICE_MAX_RANK << " axes";
  return success();
}

Tensor Program::makeStrings(Emitter &emit, ArrayRef<StringRef> texts, ArrayRef<int64_t> shape) {
  HostTensor values(getStringType(source.getContext()), shape);
  for (auto [index, text] : llvm::enumerate(texts)) {
    if (text.empty())
      continue;
    auto [handle, isNew] = handles.try_emplace(text, 2 * std::ssize(records) + 1);
    if (size_t length = text.size(); isNew)
      records.append(reinterpret_cast<const char *>(&length), sizeof length).append(text);
    values.setInteger(static_cast<int64_t>(index), handle->second);
  }
  return emit.constant(values);
}

Tensor Program::makeConstant(Emitter &emit, ElementsAttr value) {
  ArrayRef<int64_t> shape = value.getShapedType().getShape();
  if (auto strings = dyn_cast<DenseStringElementsAttr>(value))
    return strings.isSplat()
               ? makeStrings(emit, strings.getRawStringData().front(), {}).broadcastTo(Shape(shape))
               : makeStrings(emit, strings.getRawStringData(), shape);
  if (getHolder(value.getElementType()))
    return holdConstant(emit, value);
  if (getDType(value.getElementType()))
    return emit.constant(value);
  (void)emit.fail("tensors of type {0} are not supported", describeElement(value.getElementType()));
  return emit.integer(0);
}

std::optional<StringRef> Program::findText(Tensor strings, int64_t index) const {
  std::optional<HostTensor> values = isString(strings.element()) && !strings.getEmitter().hasFailed()
                                         ? getKnownValue(strings.getValue(), kMostSearchedStrings)
                                         : std::nullopt;
  if (!values || index >= values->getCount())
    return std::nullopt;
  int64_t handle = values->getInteger(index);
  size_t length = 0;
  if (handle != 0)
    std::memcpy(&length, &records[handle / 2], sizeof length);
  return StringRef(records).substr(handle / 2 + sizeof length, length);
}

static Type getTypeSetting(graph::NodeOp node, StringRef name) {
  return getLoweredElement(node.getSettings().getAs<TypeAttr>(name).getValue());
}

Object *Program::getObject(Emitter &emit, graph::NodeOp node) {
  Object object{.symbol = graph::getVariableSymbol(node)};
  if (graph::isTable(node)) {
    object.kind = Object::Kind::Table;
    object.keyType = getTypeSetting(node, "key_dtype");
    object.element = getTypeSetting(node, "value_dtype");
  } else {
    object.element = getTypeSetting(node, "dtype");
  }
  Object *known = facts.findObject(object.symbol);
  if (known &&
      (known->kind != object.kind || known->element != object.element || known->keyType != object.keyType))
    (void)emit.fail("another node declares '{0}' with another type", graph::getVariableName(object.symbol));
  for (Type type : {object.element, object.keyType})
    if (type && !getDType(type))
      (void)emit.fail("tensors of type {0} are not supported", describeElement(type));
  if (known || emit.hasFailed())
    return emit.hasFailed() ? nullptr : known;
  auto addFilledMark = [&] {
    object.isFilled = &getOwnVariable(object.symbol + "/<filled>", prim::Role::Table,
                                      RankedTensorType::get({}, emit.builder.getI64Type()));
  };
  if (!object.isVariable() && graph::isAnonymous(node))
    addFilledMark();
  if (!object.isVariable())
    return &facts.addObject(object);

  graph::VariableOp variable = object.declaration = graph::declareVariable(node, symbols);
  // A checkpoint would get the type that holds it.
  if (Type stored = variable.getType().getElementType(); getHolder(stored) && !variable.getFrozen()) {
    (void)emit.fail("a variable of type {0} cannot be changed", describeElement(stored));
    return nullptr;
  }
  if (graph::isAnonymous(node) && !variable.getValue()) {
    // With this role and no declaration, neither a checkpoint nor the host sees it.
    object.role = prim::Role::Table;
    object.declaration = nullptr;
    addFilledMark();
  } else if (variable.getFrozen()) {
    object.role = prim::Role::Frozen;
  } else if (variable.getOptional()) {
    object.role = prim::Role::Optional;
  }
  if (ElementsAttr value = variable.getValueAttr(); variable.getFrozen())
    object.shape.emplace(value.getShapedType().getShape());
  else if (variable.getType().hasRank())
    object.shape.emplace(variable.getType().getShape());
  else if (value)
    object.shape.emplace(value.getShapedType().getRank(), ShapedType::kDynamic);
  return &facts.addObject(object);
}

Object &Program::getOwnVariable(const Twine &symbol, prim::Role role, RankedTensorType type) {
  if (Object *known = facts.findObject(symbol.str()))
    return *known;
  return facts.addObject({.symbol = symbol.str(),
                          .role = role,
                          .element = type.getElementType(),
                          .shape = llvm::to_vector(type.getShape())});
}

Object &Program::getResource(Object::Kind kind, const Twine &symbol, graph::NodeOp node, const Twine &key) {
  if (Object *known = facts.findObject(symbol.str()))
    return *known;
  return facts.addObject({.kind = kind, .symbol = symbol.str(), .node = node, .key = key.str()});
}

/// As a checkpoint records it.
static uint32_t computeCrc(ElementsAttr value) {
  if (auto strings = dyn_cast<DenseStringElementsAttr>(value)) {
    runtime::Allocator allocator;
    runtime::Arena memory(allocator);
    sluice_saved_tensor saved = {};
    auto texts = llvm::to_vector_of<std::string_view>(strings.getValues<StringRef>());
    return runtime::encodeStrings(texts, allocator, memory, saved) ? saved.crc : 0;
  }
  ConstantBytes content = getBytes(value);
  runtime::Crc32c crc;
  for (int64_t copies = content.splat ? value.getNumElements() : 1; copies > 0; --copies)
    crc.add({content.bytes.data(), content.bytes.size()});
  return crc.getMasked();
}

LogicalResult Program::declareAll(ModuleOp lowered) {
  OpBuilder builder = OpBuilder::atBlockBegin(lowered.getBody());
  for (Object &object : facts.getObjects()) {
    if (!object.isVariable())
      continue;
    graph::VariableOp source = object.declaration;
    Location location = source ? source.getLoc() : builder.getUnknownLoc();
    StringRef name = graph::getVariableName(object.symbol);
    // A variable whose rank nothing tells is never written, and no read of it gets past its check.
    auto type = RankedTensorType::get(object.shape.value_or(SmallVector<int64_t>()), object.element);
    if (object.role == prim::Role::Frozen &&
        (!source.getKey() || source.getKey()->starts_with(graph::kOwnKeyPrefix)))
      continue;
    if (failed(checkPortType(location, "the variable '" + name + "'", type)))
      return failure();
    StringRef key = source ? source.getKey().value_or(name) : name;
    prim::VariableOp::create(builder, location, object.symbol, type, object.role,
                             object.role == prim::Role::Table && !source ? "" : key,
                             source ? source.getPartition().value_or(ArrayRef<int64_t>())
                                    : ArrayRef<int64_t>(),
                             object.role == prim::Role::Frozen ? computeCrc(source.getValueAttr()) : 0);
  }
  if (!records.empty()) {
    auto owner = std::make_shared<std::string>(records);
    lowered->setAttr(kStringsAttribute, makeByteConstant(builder.getContext(), *owner, owner, "strings"));
  }
  return success();
}

} // namespace sluice::lower
