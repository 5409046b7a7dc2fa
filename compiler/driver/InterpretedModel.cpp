#include "compiler/driver/InterpretedModel.h"

#include "compiler/interpret/Interpreter.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Interface.h"
#include "dialects/common/Weights.h"
#include "dialects/prim/PrimOps.h"
#include "runtime/core/Context.h"
#include "runtime/main/Program.h"

#include "llvm/Support/StringSaver.h"

using namespace mlir;

namespace sluice {

namespace {
/// Builds in memory what the linker builds in a program.
class Description {
public:
  sluice_tensor_info describe(const Port &port) {
    SmallVector<int64_t> shape(port.type.getShape());
    std::ranges::replace(shape, ShapedType::kDynamic, SLUICE_DYNAMIC);
    return {strings.save(port.name).data(), keep(shape), static_cast<int32_t>(shape.size()),
            getDType(port.type.getElementType()).value_or(SLUICE_FLOAT32)};
  }

  sluice_variable describe(const VariableInfo &variable) {
    return {describe(variable.port), strings.save(variable.key).data(),
            variable.partition.empty() ? nullptr : keep(variable.partition), variable.role, variable.crc};
  }

  sluice_saved_tensor describe(const SavedTensor &tensor) {
    return {.key = strings.save(tensor.key).data(),
            .shape = keep(tensor.shape),
            .data = keepBytes(tensor.bytes),
            .bytes = tensor.bytes.getNumElements(),
            .rank = static_cast<int32_t>(tensor.shape.size()),
            .dtype = tensor.dtype,
            .crc = tensor.crc};
  }

  template <typename Item>
  auto describeAll(const SmallVectorImpl<Item> &items) {
    return keep(llvm::map_to_vector(items, [&](const Item &item) { return describe(item); }));
  }

  const char *keepBytes(ElementsAttr bytes) { return strings.save(bytes ? copyBytes(bytes) : "").data(); }

  sluice_entry describe(func::FuncOp function) {
    EntryInterface entry = getEntryInterface(function);
    sluice_entry_info info = {strings.save(entry.name).data(), describeAll(entry.inputs),
                              describeAll(entry.outputs), static_cast<int32_t>(entry.inputs.size()),
                              static_cast<int32_t>(entry.outputs.size())};
    functions[info.name] = function;
    return {info,
            run,
            entry.readsState,
            entry.writesState,
            nullptr,
            entry.fills.empty() ? nullptr : strings.save(entry.fills).data()};
  }

private:
  template <typename T>
  const T *keep(const SmallVectorImpl<T> &items) {
    return ArrayRef(items).copy(allocator).data();
  }

  static void run(sluice_context *context, const sluice_view *inputs) {
    interpretEntry(functions.at(context->getEntry().info.name), context, inputs);
  }

  /// An entry's function has no argument of its own to carry this.
  static inline llvm::StringMap<func::FuncOp> functions;
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver strings{allocator};
};
} // namespace

int runInterpreted(ModuleOp module, ArrayRef<const char *> commandLine) {
  Description description;
  SmallVector<sluice_entry> entries;
  SmallVector<sluice_entry> initializers;
  for (Operation *function : getEntries(module))
    (getEntryInterface(function).isInitializer ? initializers : entries)
        .push_back(description.describe(cast<func::FuncOp>(function)));
  SmallVector<VariableInfo> variables = prim::getVariables(module);
  SmallVector<SavedTensor> kept = getSavedTensors(module);
  sluice_model model = {.entries = entries.data(),
                        .initializers = initializers.data(),
                        .variables = description.describeAll(variables),
                        .kept = description.describeAll(kept),
                        .strings =
                            description.keepBytes(module->getAttrOfType<ElementsAttr>(kStringsAttribute)),
                        .cpu_features = "",
                        .entry_count = static_cast<int32_t>(entries.size()),
                        .initializer_count = static_cast<int32_t>(initializers.size()),
                        .variable_count = static_cast<int32_t>(variables.size()),
                        .kept_count = static_cast<int32_t>(kept.size())};
  return runtime::runProgram(model, static_cast<int>(commandLine.size()), commandLine.data());
}

} // namespace sluice
