#include "dialects/common/Interface.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace sluice {

static constexpr StringLiteral kVariablesAttribute = "sluice.variables";
static constexpr StringLiteral kWeightsAttribute = "sluice.weights";

/// A port is a typed string: `"x:0" : tensor<?xf32>`.
static ArrayAttr encodePorts(ArrayRef<Port> ports, Builder &builder) {
  auto encode = [](const Port &port) -> Attribute { return StringAttr::get(port.name, port.type); };
  return builder.getArrayAttr(llvm::map_to_vector(ports, encode));
}

static std::optional<SmallVector<Port>> decodePorts(ArrayAttr encoded) {
  SmallVector<Port> ports;
  for (Attribute attribute : encoded ? encoded.getValue() : ArrayRef<Attribute>()) {
    auto name = dyn_cast<StringAttr>(attribute);
    if (!name || !isa<RankedTensorType>(name.getType()))
      return std::nullopt;
    ports.push_back({name.str(), cast<RankedTensorType>(name.getType())});
  }
  return ports;
}

void setEntryInterface(Operation *function, const EntryInterface &interface) {
  Builder builder(function->getContext());
  NamedAttrList fields;
  fields.set("name", builder.getStringAttr(interface.name));
  fields.set("inputs", encodePorts(interface.inputs, builder));
  fields.set("outputs", encodePorts(interface.outputs, builder));
  if (interface.isInitializer)
    fields.set("initializer", builder.getUnitAttr());
  if (interface.readsState)
    fields.set("reads_state", builder.getUnitAttr());
  if (interface.writesState)
    fields.set("writes_state", builder.getUnitAttr());
  function->setAttr(kEntryAttribute, fields.getDictionary(builder.getContext()));
}

static std::optional<EntryInterface> decodeEntry(Operation *function) {
  auto fields = function->getAttrOfType<DictionaryAttr>(kEntryAttribute);
  if (!fields)
    return std::nullopt;
  auto name = fields.getAs<StringAttr>("name");
  auto inputs = decodePorts(fields.getAs<ArrayAttr>("inputs"));
  auto outputs = decodePorts(fields.getAs<ArrayAttr>("outputs"));
  if (!name || !inputs || !outputs)
    return std::nullopt;
  return EntryInterface{.name = name.str(),
                        .inputs = *inputs,
                        .outputs = *outputs,
                        .isInitializer = fields.contains("initializer"),
                        .readsState = fields.contains("reads_state"),
                        .writesState = fields.contains("writes_state")};
}

bool isEntry(Operation *function) { return decodeEntry(function).has_value(); }

EntryInterface getEntryInterface(Operation *function) {
  assert(isEntry(function));
  return decodeEntry(function).value_or(EntryInterface());
}

SmallVector<Operation *> getEntries(ModuleOp module) {
  SmallVector<Operation *> entries;
  for (Operation &op : module.getOps())
    if (isEntry(&op))
      entries.push_back(&op);
  return entries;
}

void setProgramData(ModuleOp module, const ProgramData &data) {
  Builder builder(module.getContext());
  module->setAttr(kVariablesAttribute, encodePorts(data.variables, builder));
  module->setAttr(kWeightsAttribute, builder.getArrayAttr(llvm::to_vector_of<Attribute>(data.weights)));
}

ProgramData getProgramData(ModuleOp module) {
  ProgramData data;
  if (auto variables = decodePorts(module->getAttrOfType<ArrayAttr>(kVariablesAttribute)))
    data.variables = *variables;
  if (auto weights = module->getAttrOfType<ArrayAttr>(kWeightsAttribute))
    llvm::append_range(data.weights, weights.getAsRange<ElementsAttr>());
  return data;
}

} // namespace sluice
