#include "compiler/prim/interpreter/InterpretedModel.h"

#include "compiler/prim/interpreter/Interpreter.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Printable.h"
#include "dialects/common/Weights.h"
#include "dialects/prim/PrimOps.h"
#include "runtime/core/Context.h"
#include "runtime/core/Instance.h"

using namespace mlir;

namespace sluice {

template <typename T>
const T *InterpretedModel::keep(const SmallVectorImpl<T> &items) {
  return ArrayRef(items).copy(allocator).data();
}

template <typename Item>
auto InterpretedModel::describeAll(const SmallVectorImpl<Item> &items) {
  return keep(llvm::map_to_vector(items, [&](const Item &item) { return describe(item); }));
}

const char *InterpretedModel::keepBytes(ElementsAttr bytes) {
  return texts.save(bytes ? copyBytes(bytes) : "").data();
}

sluice_tensor_info InterpretedModel::describe(const Port &port) {
  SmallVector<int64_t> shape(port.type.getShape());
  std::ranges::replace(shape, ShapedType::kDynamic, SLUICE_DYNAMIC);
  return {texts.save(escapeUnprintable(port.name)).data(), keep(shape), static_cast<int32_t>(shape.size()),
          getDType(port.type.getElementType()).value_or(SLUICE_FLOAT32)};
}

sluice_variable InterpretedModel::describe(const VariableInfo &variable) {
  return {describe(variable.port), texts.save(variable.key).data(),
          variable.partition.empty() ? nullptr : keep(variable.partition), variable.role, variable.crc};
}

sluice_saved_tensor InterpretedModel::describe(const SavedTensor &tensor) {
  return {.key = texts.save(tensor.key).data(),
          .shape = keep(tensor.shape),
          .data = keepBytes(tensor.bytes),
          .bytes = tensor.bytes.getNumElements(),
          .rank = static_cast<int32_t>(tensor.shape.size()),
          .dtype = tensor.dtype,
          .crc = tensor.crc};
}

sluice_entry InterpretedModel::describe(func::FuncOp function) {
  EntryInterface entry = getEntryInterface(function);
  sluice_entry_info info = {texts.save(escapeUnprintable(entry.name)).data(), describeAll(entry.inputs),
                            describeAll(entry.outputs), static_cast<int32_t>(entry.inputs.size()),
                            static_cast<int32_t>(entry.outputs.size())};
  functions[info.name] = function;
  auto isOpen = llvm::map_to_vector(
      entry.inputs, [&](const Port &port) { return llvm::is_contained(entry.openInputs, port.name); });
  return {.info = info,
          .function = run,
          .reads_state = entry.readsState,
          .writes_state = entry.writesState,
          .fills = entry.fills.empty() ? nullptr : texts.save(entry.fills).data(),
          .open_inputs = keep(isOpen)};
}

void InterpretedModel::run(sluice_context *context, const sluice_view *inputs) {
  const auto &model = static_cast<const InterpretedModel &>(context->instance.model);
  interpretEntry(model.functions.at(context->getEntry().info.name), context, inputs);
}

void InterpretedModel::describe(ModuleOp module) {
  SmallVector<sluice_entry> callable;
  SmallVector<sluice_entry> initializing;
  for (Operation *function : getEntries(module))
    (getEntryInterface(function).isInitializer ? initializing : callable)
        .push_back(describe(cast<func::FuncOp>(function)));
  SmallVector<VariableInfo> declared = prim::getVariables(module);
  SmallVector<SavedTensor> saved = getSavedTensors(module);
  static_cast<sluice_model &>(*this) = {.entries = keep(callable),
                                        .initializers = keep(initializing),
                                        .variables = describeAll(declared),
                                        .kept = describeAll(saved),
                                        .strings =
                                            keepBytes(module->getAttrOfType<ElementsAttr>(kStringsAttribute)),
                                        .cpu_features = "",
                                        .entry_count = static_cast<int32_t>(callable.size()),
                                        .initializer_count = static_cast<int32_t>(initializing.size()),
                                        .variable_count = static_cast<int32_t>(declared.size()),
                                        .kept_count = static_cast<int32_t>(saved.size())};
}

} // namespace sluice
