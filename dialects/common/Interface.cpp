#include "dialects/common/Interface.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace sluice {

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
  if (!interface.fills.empty())
    fields.set("fills", builder.getStringAttr(interface.fills));
  if (!interface.openInputs.empty())
    fields.set("open_inputs", builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(interface.openInputs)));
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
  auto fills = fields.getAs<StringAttr>("fills");
  SmallVector<std::string, 0> openInputs;
  if (auto names = fields.getAs<ArrayAttr>("open_inputs"))
    for (Attribute item : names)
      if (auto input = dyn_cast<StringAttr>(item))
        openInputs.push_back(input.str());
  return EntryInterface{.name = name.str(),
                        .inputs = *inputs,
                        .outputs = *outputs,
                        .isInitializer = fields.contains("initializer"),
                        .readsState = fields.contains("reads_state"),
                        .writesState = fields.contains("writes_state"),
                        .fills = fills ? fills.str() : "",
                        .openInputs = openInputs};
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

static int64_t getNumber(DictionaryAttr fields, StringRef name) {
  auto number = fields.getAs<IntegerAttr>(name);
  return number ? number.getInt() : 0;
}

static std::string getText(DictionaryAttr fields, StringRef name) {
  auto text = fields.getAs<StringAttr>(name);
  return text ? text.str() : "";
}

static SmallVector<int64_t> getNumbers(DictionaryAttr fields, StringRef name) {
  auto numbers = fields.getAs<DenseI64ArrayAttr>(name);
  return numbers ? llvm::to_vector(numbers.asArrayRef()) : SmallVector<int64_t>();
}

static SmallVector<DictionaryAttr> getRecords(ModuleOp module, StringRef name) {
  SmallVector<DictionaryAttr> records;
  if (auto list = module->getAttrOfType<ArrayAttr>(name))
    for (Attribute item : list)
      if (auto record = dyn_cast<DictionaryAttr>(item))
        records.push_back(record);
  return records;
}

void setSavedTensors(ModuleOp module, ArrayRef<SavedTensor> tensors) {
  Builder builder(module.getContext());
  auto encode = [&](const SavedTensor &tensor) -> Attribute {
    return builder.getDictionaryAttr({{"key", builder.getStringAttr(tensor.key)},
                                      {"shape", builder.getDenseI64ArrayAttr(tensor.shape)},
                                      {"dtype", builder.getI64IntegerAttr(tensor.dtype)},
                                      {"crc", builder.getI64IntegerAttr(tensor.crc)},
                                      {"bytes", tensor.bytes}});
  };
  if (tensors.empty())
    module->removeAttr(kSavedAttribute);
  else
    module->setAttr(kSavedAttribute, builder.getArrayAttr(llvm::map_to_vector(tensors, encode)));
}

SmallVector<SavedTensor> getSavedTensors(ModuleOp module) {
  SmallVector<SavedTensor> tensors;
  for (DictionaryAttr fields : getRecords(module, kSavedAttribute))
    if (auto bytes = fields.getAs<ElementsAttr>("bytes"))
      tensors.push_back({getText(fields, "key"), getNumbers(fields, "shape"),
                         static_cast<int32_t>(getNumber(fields, "dtype")),
                         static_cast<uint32_t>(getNumber(fields, "crc")), bytes});
  return tensors;
}

void setProgramData(ModuleOp module, const ProgramData &data) {
  Builder builder(module.getContext());
  auto encode = [&](const VariableInfo &variable) -> Attribute {
    return builder.getDictionaryAttr({{"port", encodePorts(variable.port, builder)},
                                      {"role", builder.getI64IntegerAttr(variable.role)},
                                      {"key", builder.getStringAttr(variable.key)},
                                      {"partition", builder.getDenseI64ArrayAttr(variable.partition)},
                                      {"crc", builder.getI64IntegerAttr(variable.crc)},
                                      {"process", builder.getI64IntegerAttr(variable.process)}});
  };
  module->setAttr(kVariablesAttribute, builder.getArrayAttr(llvm::map_to_vector(data.variables, encode)));
  module->setAttr(kWeightsAttribute, builder.getArrayAttr(llvm::to_vector_of<Attribute>(data.weights)));
  module->setAttr(kOffsetsAttribute,
                  builder.getDictionaryAttr({{"strings", builder.getI64IntegerAttr(data.stringsOffset)},
                                             {"saved", builder.getDenseI64ArrayAttr(data.savedOffsets)},
                                             {"gpu", builder.getI64IntegerAttr(data.gpuOffset)},
                                             {"gpu_bytes", builder.getI64IntegerAttr(data.gpuBytes)}}));
}

ProgramData getProgramData(ModuleOp module) {
  ProgramData data;
  for (DictionaryAttr fields : getRecords(module, kVariablesAttribute))
    for (const Port &port : decodePorts(fields.getAs<ArrayAttr>("port")).value_or(SmallVector<Port>()))
      data.variables.push_back({port, static_cast<sluice_variable_role>(getNumber(fields, "role")),
                                getText(fields, "key"), getNumbers(fields, "partition"),
                                static_cast<uint32_t>(getNumber(fields, "crc")),
                                static_cast<int32_t>(getNumber(fields, "process"))});
  if (auto weights = module->getAttrOfType<ArrayAttr>(kWeightsAttribute))
    llvm::append_range(data.weights, weights.getAsRange<ElementsAttr>());
  if (auto offsets = module->getAttrOfType<DictionaryAttr>(kOffsetsAttribute)) {
    data.stringsOffset = getNumber(offsets, "strings");
    data.savedOffsets = getNumbers(offsets, "saved");
    data.gpuOffset = getNumber(offsets, "gpu");
    data.gpuBytes = getNumber(offsets, "gpu_bytes");
  }
  return data;
}

} // namespace sluice
