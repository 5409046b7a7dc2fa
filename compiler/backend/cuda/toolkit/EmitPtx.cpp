#include "compiler/backend/cuda/Passes.h"
#include "compiler/backend/cuda/toolkit/Nvrtc.h"
#include "compiler/support/Errors.h"
#include "dialects/common/Interface.h"

#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Scalar/Scalarizer.h"

using namespace llvm;

namespace sluice {

#define GEN_PASS_DEF_EMITPTXPASS
#include "compiler/backend/cuda/Passes.h.inc"

static std::unique_ptr<TargetMachine> createMachine(const cuda::Gpu &gpu) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, gpu.getName(), "+ptx" + std::to_string(gpu.ptxVersion),
                                TargetOptions(), std::nullopt, std::nullopt, CodeGenOptLevel::Aggressive));
}

static Error linkLibdevice(Module &module, const cuda::Toolkit &toolkit) {
  if (none_of(module, [](const Function &function) { return function.getName().starts_with("__nv_"); }))
    return Error::success();
  SMDiagnostic problem;
  std::unique_ptr<Module> libdevice =
      getLazyIRFileModule(toolkit.getLibdevice(), problem, module.getContext());
  if (!libdevice)
    return makeError("cannot read {0}: {1}", toolkit.getLibdevice(), problem.getMessage());
  libdevice->setTargetTriple(module.getTargetTriple());
  libdevice->setDataLayout(module.getDataLayout());
  if (Linker::linkModules(module, std::move(libdevice), Linker::LinkOnlyNeeded))
    return makeError("cannot link with {0}", toolkit.getLibdevice());
  return Error::success();
}

/// Leaves only the kernels, which flush float32 denormals as those of the CPU do.
static void prepare(Module &module) {
  module.addModuleFlag(Module::Override, "nvvm-reflect-ftz", 1);
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    if (function.getCallingConv() == CallingConv::PTX_Kernel)
      continue;
    function.setLinkage(GlobalValue::InternalLinkage);
    function.removeFnAttr(Attribute::NoInline);
    function.addFnAttr(Attribute::AlwaysInline);
  }
  // NVRTC's part of the text may hold the same tables of libdevice.
  for (GlobalVariable &global : module.globals()) {
    global.setLinkage(GlobalValue::InternalLinkage);
    global.setName("own_" + global.getName());
  }
}

static void optimize(Module &module, TargetMachine &machine) {
  PipelineTuningOptions tuning;
  tuning.LoopVectorization = false;
  tuning.SLPVectorization = false;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  // A thread has vectors only in its loads and stores.
  builder.registerPipelineStartEPCallback([](ModulePassManager &passes, OptimizationLevel) {
    passes.addPass(createModuleToFunctionPassAdaptor(ScalarizerPass()));
  });
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2).run(module, modules);
}

static Expected<std::string> compileKernels(mlir::Operation *kernels, const cuda::Gpu &gpu,
                                            const cuda::Toolkit &toolkit) {
  LLVMContext context;
  std::unique_ptr<Module> module = mlir::translateModuleToLLVMIR(kernels, context, "kernels");
  if (!module)
    return makeError("the kernels cannot be translated to LLVM");
  std::unique_ptr<TargetMachine> machine = createMachine(gpu);
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  if (Error error = linkLibdevice(*module, toolkit))
    return error;
  prepare(*module);
  optimize(*module, *machine);
  SmallString<0> text;
  raw_svector_ostream stream(text);
  legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::AssemblyFile);
  passes.run(*module);
  return std::string(text);
}

namespace {
struct EmitPtxPass : impl::EmitPtxPassBase<EmitPtxPass> {
  using EmitPtxPassBase::EmitPtxPassBase;

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    mlir::registerGPUDialectTranslation(registry);
    mlir::registerLLVMDialectTranslation(registry);
    mlir::registerNVVMDialectTranslation(registry);
  }

  Expected<std::string> compile(mlir::Operation *kernels) {
    std::vector<cuda::Gpu> gpus;
    cuda::Toolkit toolkit;
    if (Error error = joinErrors(cuda::Gpu::parse(getTarget(getOperation()).getGpu()).moveInto(gpus),
                                 cuda::Toolkit::find().moveInto(toolkit)))
      return error;
    Expected<std::string> generated = compileKernels(kernels, gpus.front(), toolkit);
    auto source = getOperation()->getAttrOfType<mlir::StringAttr>(kCudaSourceAttribute);
    if (!generated || !source)
      return generated;
    Expected<std::string> written = cuda::compileWithNvrtc(source.str(), gpus.front(), toolkit, cacheFolder);
    if (!written)
      return written;
    // One header serves both, and NVRTC's has the later version.
    return *written + StringRef(*generated).split(".address_size 64").second.str();
  }

  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    auto ops = module.getOps();
    auto kernels =
        find_if(ops, [](mlir::Operation &op) { return op.hasTrait<mlir::OpTrait::SymbolTable>(); });
    if (kernels == ops.end())
      return;
    Expected<std::string> ptx = compile(&*kernels);
    if (!ptx) {
      mlir::emitError(module.getLoc()) << toString(ptx.takeError());
      return signalPassFailure();
    }
    kernels->erase();
    module->removeAttr(kCudaSourceAttribute);
    module->setAttr(kPtxAttribute, mlir::StringAttr::get(&getContext(), *ptx));
  }
};
} // namespace

} // namespace sluice
