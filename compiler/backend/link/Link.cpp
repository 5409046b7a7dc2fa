#include "compiler/backend/link/Link.h"

#include "compiler/backend/link/Exports.h"
#include "compiler/backend/link/Externs.h"
#include "compiler/backend/link/Header.h"
#include "compiler/backend/link/Linker.h"
#include "compiler/backend/link/MachineCode.h"
#include "compiler/backend/link/Shards.h"
#include "compiler/backend/link/Weights.h"
#include "compiler/support/Errors.h"
#include "dialects/common/Usage.h"

#include "llvm/IR/Constants.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace sluice {

std::string LinkOptions::getHeaderPath() const {
  SmallString<128> header = sys::path::parent_path(path);
  sys::path::append(header, name + ".h");
  return std::string(header);
}

static void defineWeights(Module &module, ArrayRef<mlir::ElementsAttr> weights) {
  GlobalVariable *global = module.getGlobalVariable(kWeightsSymbol);
  if (!global)
    return;
  std::string bytes;
  raw_string_ostream stream(bytes);
  writeWeights(stream, weights);
  global->replaceInitializer(ConstantDataArray::getString(module.getContext(), bytes, /*AddNull=*/false));
  global->setAlignment(Align(kWeightsAlignment));
}

static void defineUsage(Module &module, mlir::ModuleOp source) {
  std::vector<int32_t> usage = runtime::encodeUsage(getUsage(source));
  Constant *words = ConstantDataArray::get(module.getContext(), usage);
  GlobalVariable *global = module.getOrInsertGlobal("sluice_linked_usage", words->getType());
  global->setInitializer(words);
  global->setConstant(true);
  global->setVisibility(GlobalValue::HiddenVisibility);
}

static Error writeBinary(ArrayRef<std::string> objects, mlir::ModuleOp source, Architecture architecture,
                         const LinkOptions &options) {
  PendingFile output(options.path);
  PendingFile header(options.getHeaderPath());
  if (Error error = linkBinary(objects, getProgramData(source).weights, architecture, options, output))
    return error;
  if (!isLibrary(options.kind) || !options.writesHeader)
    return output.commit();
  if (Error error = header.write([&](raw_ostream &stream) {
        writeHeader(stream, options.name, getCallableEntries(source), getUsage(source));
      }))
    return error;
  if (Error error = output.commit())
    return error;
  return header.commit();
}

Error linkProgram(mlir::ModuleOp source, const LinkOptions &options) {
  auto ptx = source->getAttrOfType<mlir::StringAttr>(kPtxAttribute);
  if (ptx && options.kind == OutputKind::Ptx)
    return writeWholeFile(options.path, [&](raw_ostream &stream) { stream << ptx.getValue(); });
  Expected<Target> target = Target::get(getTarget(source));
  if (!target)
    return target.takeError();
  MachineCode machine(target->architecture);
  LLVMContext context;
  std::unique_ptr<Module> module = machine.translate(source, *target, context);
  if (!module)
    return makeError("the generated code cannot be translated to LLVM");
  Expected<std::vector<cuda::Cubin>> cubins =
      ptx ? cuda::assemble(ptx, getTarget(source).getGpu()) : std::vector<cuda::Cubin>();
  if (!cubins)
    return cubins.takeError();
  addModelDescription(*module, source, target->getEnabledFeatures(), *cubins);
  if (options.kind == OutputKind::Executable)
    defineUsage(*module, source);
  else
    addExportedFunctions(*module, options.name, getCallableEntries(source),
                         options.kind == OutputKind::Shared);
  if (Error error = defineExternOps(*module))
    return error;

  if (options.kind != OutputKind::LlvmIr && options.kind != OutputKind::Assembly) {
    std::vector<std::string> objects = compileInShards(std::move(module), source.getContext());
    objects.push_back(machine.assemble(
        reserveWeights(getProgramData(source).weights, isLoadable(options.kind), target->architecture)));
    return writeBinary(objects, source, target->architecture, options);
  }
  machine.optimize(*module);
  if (options.includesWeights)
    defineWeights(*module, getProgramData(source).weights);
  return writeWholeFile(options.path, [&](raw_ostream &stream) {
    if (options.kind == OutputKind::LlvmIr)
      stream << *module;
    else
      stream << machine.emit(*module, CodeGenFileType::AssemblyFile);
  });
}

} // namespace sluice
