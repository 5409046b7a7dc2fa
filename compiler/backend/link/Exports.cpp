#include "compiler/backend/link/Exports.h"

#include "compiler/backend/link/CNames.h"
#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Printable.h"
#include "dialects/common/Processes.h"
#include "sluice_gpu.h"

#include "mlir/IR/SymbolTable.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;

namespace sluice {

// The structs below are built field by field, and must change with these.
static_assert(sizeof(sluice_tensor_info) == 24 && sizeof(sluice_entry_info) == 32 &&
              sizeof(sluice_entry) == 80 && sizeof(sluice_variable) == 56 &&
              sizeof(sluice_saved_tensor) == 56 && sizeof(sluice_model) == 88 &&
              sizeof(sluice_job_program) == 24 && sizeof(sluice_gpu_program) == 48 &&
              sizeof(sluice_cubin) == 16);

namespace {
class DescriptionBuilder {
public:
  explicit DescriptionBuilder(Module &module) : module(module), builder(module.getContext()) {}

  Constant *makeStruct(ArrayRef<Constant *> fields) const {
    return ConstantStruct::getAnon(module.getContext(), fields);
  }
  Constant *makeCount(size_t count) { return builder.getInt32(count); }
  Constant *makeBool(bool value) { return builder.getInt8(value ? 1 : 0); }
  Constant *makeString(StringRef text) {
    return place(ConstantDataArray::getString(module.getContext(), text));
  }

  Constant *makeArray(ArrayRef<Constant *> items) {
    if (items.empty())
      return ConstantPointerNull::get(builder.getPtrTy());
    return place(ConstantArray::get(ArrayType::get(items.front()->getType(), items.size()), items));
  }

  Constant *makeNumbers(ArrayRef<int64_t> numbers) {
    return makeArray(map_to_vector(numbers, [&](int64_t number) -> Constant * {
      return builder.getInt64(mlir::ShapedType::isDynamic(number) ? SLUICE_DYNAMIC : number);
    }));
  }

  Constant *makePort(const Port &port) {
    sluice_dtype dtype = getDType(port.type.getElementType()).value_or(SLUICE_FLOAT32);
    return makeStruct({makeString(escapeUnprintable(port.name)), makeNumbers(port.type.getShape()),
                       makeCount(port.type.getRank()), builder.getInt32(dtype)});
  }

  Constant *makePorts(ArrayRef<Port> ports) {
    return makeArray(map_to_vector(ports, [&](const Port &port) { return makePort(port); }));
  }

  Constant *makeVariable(const VariableInfo &variable) {
    return makeStruct({makePort(variable.port), makeString(variable.key), makeNumbers(variable.partition),
                       builder.getInt32(variable.role), builder.getInt32(variable.crc),
                       makeBool(isOnGpu(variable.port.type)), builder.getInt32(variable.process)});
  }

  Constant *makeSavedTensor(const SavedTensor &tensor, int64_t offset) {
    return makeStruct({makeString(tensor.key), makeNumbers(tensor.shape), makeNumbers({}),
                       pointIntoWeights(offset), builder.getInt64(tensor.bytes.getNumElements()),
                       makeCount(tensor.shape.size()), builder.getInt32(tensor.dtype),
                       builder.getInt32(tensor.crc)});
  }

  Constant *pointIntoWeights(int64_t offset) {
    GlobalVariable *weights =
        module.getOrInsertGlobal(kWeightsSymbol, ArrayType::get(builder.getInt8Ty(), 0));
    weights->setVisibility(GlobalValue::HiddenVisibility);
    weights->setConstant(true);
    return ConstantExpr::getGetElementPtr(builder.getInt8Ty(), weights, builder.getInt64(offset));
  }

  Constant *makeEntry(mlir::Operation *source, ArrayRef<Constant *> others = {}) {
    EntryInterface entry = getEntryInterface(source);
    StringRef function = mlir::SymbolTable::getSymbolName(source);
    Constant *info = makeStruct({makeString(escapeUnprintable(entry.name)), makePorts(entry.inputs),
                                 makePorts(entry.outputs), makeCount(entry.inputs.size()),
                                 makeCount(entry.outputs.size())});
    SmallVector<Constant *> onGpu;
    for (const Port &port : concat<const Port>(entry.inputs, entry.outputs))
      onGpu.push_back(makeBool(isOnGpu(port.type)));
    if (!is_contained(onGpu, makeBool(true)))
      onGpu.clear();
    SmallVector<Constant *> isOpen;
    for (const Port &port : entry.openInputs.empty() ? ArrayRef<Port>() : entry.inputs)
      isOpen.push_back(makeBool(is_contained(entry.openInputs, port.name)));
    return makeStruct({info, module.getFunction(function), builder.getInt32(entry.readsState),
                       builder.getInt32(entry.writesState), makeArray(onGpu),
                       entry.fills.empty() ? makeArray({}) : makeString(entry.fills), makeArray(others),
                       makeArray(isOpen)});
  }

  Constant *makeJobProgram(mlir::ModuleOp source) {
    int64_t count = countProcesses(source);
    if (count == 1)
      return ConstantPointerNull::get(builder.getPtrTy());
    auto gpuProcesses = source->getAttrOfType<mlir::DenseI64ArrayAttr>(kGpuProcessesAttribute);
    auto hasGpu = map_to_vector(seq(count), [&](int64_t process) {
      return makeBool(!gpuProcesses || is_contained(gpuProcesses.asArrayRef(), process));
    });
    FunctionCallee open =
        module.getOrInsertFunction("sluice_job_open", builder.getInt32Ty(), builder.getPtrTy());
    return place(makeStruct({cast<Constant>(open.getCallee()), makeArray(hasGpu), makeCount(count)}));
  }

  Constant *makeGpuProgram(mlir::ModuleOp source, const ProgramData &data, ArrayRef<cuda::Cubin> assembled) {
    if (assembled.empty())
      return ConstantPointerNull::get(builder.getPtrTy());
    FunctionCallee open = module.getOrInsertFunction("sluice_gpu_open", builder.getInt32Ty(),
                                                     builder.getPtrTy(), builder.getInt32Ty());
    SmallVector<Constant *> cubins;
    for (const cuda::Cubin &cubin : reverse(assembled)) {
      auto *image = cast<GlobalVariable>(makeString(cubin.image));
      image->setAlignment(Align(alignof(uint64_t)));
      cubins.push_back(makeStruct({image, builder.getInt32(cubin.capability)}));
    }
    cubins.push_back(Constant::getNullValue(cubins.front()->getType()));
    auto ptx = source->getAttrOfType<mlir::StringAttr>(kPtxAttribute);
    auto calls = [&](StringRef function) { return makeBool(module.getFunction(function) != nullptr); };
    return place(makeStruct({cast<Constant>(open.getCallee()), makeArray(cubins), makeString(ptx),
                             pointIntoWeights(data.gpuOffset), builder.getInt64(data.gpuBytes),
                             builder.getInt32(assembled.front().capability), calls("sluice_gpu_multiply"),
                             calls("sluice_gpu_run_graph")}));
  }

private:
  Constant *place(Constant *value) {
    return new GlobalVariable(module, value->getType(), /*isConstant=*/true, GlobalValue::PrivateLinkage,
                              value, "info");
  }

  Module &module;
  IRBuilder<> builder;
};
} // namespace

SmallVector<EntryInterface> getCallableEntries(mlir::ModuleOp source) {
  SmallVector<EntryInterface> entries;
  for (mlir::Operation *function : getEntries(source))
    if (EntryInterface entry = getEntryInterface(function);
        !entry.isInitializer && getProcess(function).value_or(0) == 0)
      entries.push_back(std::move(entry));
  return entries;
}

void addModelDescription(Module &module, mlir::ModuleOp source, StringRef cpuFeatures,
                         ArrayRef<cuda::Cubin> cubins) {
  DescriptionBuilder builder(module);
  SmallVector<Constant *> entries;
  SmallVector<Constant *> initializers;
  // The functions of the other processes follow that of process 0, in order.
  SmallVector<mlir::Operation *> functions = getEntries(source);
  for (ArrayRef<mlir::Operation *> rest = functions; !rest.empty();) {
    mlir::Operation *first = rest.consume_front();
    SmallVector<Constant *> others;
    while (!rest.empty() && getProcess(rest.front()).value_or(0) > 0)
      others.push_back(builder.makeEntry(rest.consume_front()));
    (getEntryInterface(first).isInitializer ? initializers : entries)
        .push_back(builder.makeEntry(first, others));
  }
  ProgramData data = getProgramData(source);
  auto variables =
      map_to_vector(data.variables, [&](const VariableInfo &info) { return builder.makeVariable(info); });
  SmallVector<Constant *> kept;
  for (auto [tensor, offset] : zip_equal(getSavedTensors(source), data.savedOffsets))
    kept.push_back(builder.makeSavedTensor(tensor, offset));
  Constant *strings = source->hasAttr(kStringsAttribute) ? builder.pointIntoWeights(data.stringsOffset)
                                                         : builder.makeString("");
  Constant *model = builder.makeStruct(
      {builder.makeArray(entries), builder.makeArray(initializers), builder.makeArray(variables),
       builder.makeArray(kept), strings, builder.makeString(cpuFeatures), builder.makeCount(entries.size()),
       builder.makeCount(initializers.size()), builder.makeCount(variables.size()),
       builder.makeCount(kept.size()), builder.makeGpuProgram(source, data, cubins),
       builder.makeJobProgram(source), builder.makeCount(source->hasAttr(kGuardedAttribute) ? 1 : 0)});
  auto *global = new GlobalVariable(module, model->getType(), /*isConstant=*/true,
                                    GlobalValue::ExternalLinkage, model, "sluice_linked_model");
  global->setVisibility(GlobalValue::HiddenVisibility);
}

static Function *startExport(Module &module, const Twine &name, FunctionType *type, IRBuilder<> &builder) {
  Function *function = Function::Create(type, GlobalValue::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  function->setUWTableKind(UWTableKind::Async);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", function));
  return function;
}

static void finishWithCall(Module &module, const Twine &callee, ArrayRef<Value *> arguments,
                           IRBuilder<> &builder) {
  Type *result = builder.getCurrentFunctionReturnType();
  auto types = map_to_vector(arguments, [](Value *argument) { return argument->getType(); });
  Value *call = builder.CreateCall(
      module.getOrInsertFunction(callee.str(), FunctionType::get(result, types, false)), arguments);
  if (result->isVoidTy())
    builder.CreateRetVoid();
  else
    builder.CreateRet(call);
}

/// Gathers the tensors into the two arrays that `sluice_api::call` takes.
static void addEntryFunction(Module &module, StringRef name, const EntryInterface &entry, size_t number) {
  IRBuilder<> builder(module.getContext());
  Type *pointer = builder.getPtrTy();
  size_t tensors = entry.inputs.size() + entry.outputs.size();
  auto *type = FunctionType::get(builder.getInt32Ty(), SmallVector<Type *>(1 + tensors, pointer), false);
  Function *function = startExport(module, name, type, builder);
  Value *array = builder.CreateAlloca(pointer, builder.getInt64(tensors));
  for (size_t index = 0; index < tensors; ++index)
    builder.CreateStore(function->getArg(1 + index), builder.CreateConstGEP1_64(pointer, array, index));
  Value *outputs = builder.CreateConstGEP1_64(pointer, array, entry.inputs.size());
  finishWithCall(module, "sluice_linked_call",
                 {function->getArg(0), builder.getInt32(number), array, outputs}, builder);
}

void addExportedFunctions(Module &module, StringRef model, ArrayRef<EntryInterface> entries, bool isShared) {
  IRBuilder<> builder(module.getContext());
  Type *pointer = builder.getPtrTy();
  auto forward = [&](StringRef prefix, StringRef name, Type *result, ArrayRef<Type *> parameters) {
    Function *function =
        startExport(module, prefix + "_" + name, FunctionType::get(result, parameters, false), builder);
    finishWithCall(module, "sluice_linked_" + name,
                   to_vector_of<Value *>(make_pointer_range(function->args())), builder);
  };
  forward(model, "create", builder.getInt32Ty(), {pointer, pointer});
  forward(model, "destroy", builder.getVoidTy(), pointer);
  forward(model, "release", builder.getVoidTy(), pointer);
  forward(model, "error", pointer, {});
  for (StringRef name : {"reset", "cancel"})
    forward(model, name, builder.getInt32Ty(), pointer);
  for (StringRef name : {"save", "restore"})
    forward(model, name, builder.getInt32Ty(), {pointer, pointer});
  for (StringRef name : {"get", "set"})
    forward(model, name, builder.getInt32Ty(), {pointer, pointer, pointer});
  forward(model, "create_container", builder.getInt32Ty(), {pointer, pointer});
  forward(model, "reset_container", builder.getInt32Ty(), pointer);
  forward(model, "release_container", builder.getVoidTy(), pointer);
  forward(model, "api", pointer, builder.getInt32Ty());
  if (isShared)
    forward("sluice_model", "api", pointer, builder.getInt32Ty());
  // The Python package looks for it, to know whether it may pass on the arrays of a GPU.
  if (isShared && module.getFunction("sluice_gpu_open"))
    new GlobalVariable(module, builder.getInt8Ty(), /*isConstant=*/true, GlobalValue::ExternalLinkage,
                       builder.getInt8(1), "sluice_model_uses_gpu");
  for (auto [number, entry, name] : enumerate(entries, getEntryFunctions(model, entries)))
    addEntryFunction(module, name, entry, number);
}

} // namespace sluice
