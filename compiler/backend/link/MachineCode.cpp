#include "compiler/backend/link/MachineCode.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;

namespace sluice {

static bool registerProcessors() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeAArch64AsmParser();
  return true;
}

MachineCode::MachineCode(Architecture architecture) {
  [[maybe_unused]] static const bool kIsRegistered = registerProcessors();
  bool isX86 = architecture == Architecture::X86;
  Triple triple(isX86 ? "x86_64-unknown-linux-gnu" : "aarch64-unknown-linux-gnu");
  std::string error;
  machine.reset(TargetRegistry::lookupTarget(triple, error)
                    ->createTargetMachine(triple, isX86 ? "x86-64" : "generic", "", TargetOptions(),
                                          Reloc::PIC_, CodeModel::Small));
}

std::unique_ptr<Module> MachineCode::translate(mlir::ModuleOp module, const Target &target,
                                               LLVMContext &context) const {
  mlir::registerBuiltinDialectTranslation(*module.getContext());
  mlir::registerLLVMDialectTranslation(*module.getContext());
  std::unique_ptr<Module> translated = mlir::translateModuleToLLVMIR(module, context, "model");
  if (!translated)
    return nullptr;
  translated->setTargetTriple(machine->getTargetTriple());
  translated->setDataLayout(machine->createDataLayout());
  for (Function &function : *translated) {
    if (function.isDeclaration())
      continue;
    if (!function.hasFnAttribute("target-cpu")) {
      function.addFnAttr("target-cpu", target.baseProcessor);
      function.addFnAttr("target-features", target.features);
    }
    if (!target.scheduledFor.empty())
      function.addFnAttr("tune-cpu", target.scheduledFor);
    function.addFnAttr("prefer-vector-width", "512");
    // Debuggers and profilers walk the stack by these tables.
    function.setUWTableKind(UWTableKind::Async);
  }
  return translated;
}

/// LLVM 22 for aarch64 stores the wrong bytes if it has truncated three lanes of 64 bits to them.
static void splitStoresOfThreeBytes(Function &function) {
  Type *threeBytes = FixedVectorType::get(Type::getInt8Ty(function.getContext()), 3);
  for (Instruction &instruction : make_early_inc_range(instructions(function))) {
    auto *store = dyn_cast<StoreInst>(&instruction);
    if (!store || store->getValueOperand()->getType() != threeBytes)
      continue;
    IRBuilder<> builder(store);
    for (uint64_t lane : {0, 1, 2})
      builder.CreateStore(builder.CreateExtractElement(store->getValueOperand(), lane),
                          builder.CreatePtrAdd(store->getPointerOperand(), builder.getInt64(lane)));
    store->eraseFromParent();
  }
}

void MachineCode::optimize(Module &module) const {
  // The generator has chosen the vectors and the unrolling; LLVM's own would only add code.
  PipelineTuningOptions tuning;
  tuning.LoopUnrolling = false;
  tuning.LoopInterleaving = false;
  tuning.LoopVectorization = false;
  tuning.SLPVectorization = false;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(machine.get(), tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2).run(module, modules);
  if (module.getTargetTriple().isAArch64())
    for_each(module, splitStoresOfThreeBytes);
}

std::string MachineCode::emit(Module &module, CodeGenFileType type) const {
  SmallString<0> bytes;
  raw_svector_ostream stream(bytes);
  legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return std::string(bytes);
}

std::string MachineCode::assemble(StringRef text) const {
  LLVMContext context;
  Module module("assembly", context);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  module.setModuleInlineAsm(text);
  return emit(module, CodeGenFileType::ObjectFile);
}

} // namespace sluice
