#include "compiler/backend/link/MachineCode.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;

namespace sluice {

static bool registerX86() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  return true;
}

MachineCode::MachineCode() {
  [[maybe_unused]] static const bool kIsRegistered = registerX86();
  Triple triple("x86_64-unknown-linux-gnu");
  std::string error;
  machine.reset(
      TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, "x86-64", "", TargetOptions(), Reloc::PIC_, CodeModel::Small));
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
      function.addFnAttr("target-cpu", target.name);
      function.addFnAttr("target-features", target.features);
    }
    function.addFnAttr("prefer-vector-width", "512");
    // Debuggers and profilers walk the stack by these tables.
    function.setUWTableKind(UWTableKind::Async);
  }
  return translated;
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
