// The back end for NVIDIA's GPUs. specialize/ chooses between generated tiles and library calls, and moves
// tensors to the GPU. A kernel there becomes a launcher on the host, which chooses a grid or calls cuBLASLt
// or cuDNN, and functions of a `gpu.module`. toolkit/ turns those into PTX.
#include "compiler/backend/Backend.h"
#include "compiler/backend/cuda/Kernel.h"
#include "compiler/backend/cuda/Passes.h"
#include "compiler/backend/cuda/toolkit/Toolkit.h"
#include "compiler/schedule/Passes.h"
#include "dialects/common/Devices.h"
#include "dialects/prim/RuntimeOps.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;

namespace sluice {

namespace {
struct CudaBackend : Backend {
  void registerDialects(DialectRegistry &registry) const override { registerGpuDialects(registry); }

  llvm::Expected<std::vector<std::string>> findTools() const override {
    llvm::Expected<cuda::Toolkit> toolkit = cuda::Toolkit::find();
    if (!toolkit)
      return toolkit.takeError();
    return std::vector{toolkit->getLibdevice(), toolkit->getAssembler()};
  }

  void addSpecializePasses(const PassList &passes) const override {
    passes.addOptional(createKeepHalvesPass());
    passes.addOptional(createChooseLayoutsPass());
    passes.add(createChooseAlgorithmsPass());
  }
  void addTransferPasses(const PassList &passes) const override {
    passes.add(createPartitionPass());
    passes.addOptional(createMergeLoopWaitsPass());
  }
  void addOutliningPasses(const PassList &passes) const override {
    if (!passes.disabled.contains("prim-fuse"))
      passes.addOptional(createOutlineKernelsPass());
  }
  void addOrderingPasses(const PassList &passes) const override {
    passes.addOptional(createDeferChecksPass());
  }

  void emitKernels(ModuleOp module, const Target &, host::Program &program,
                   codegen::Symbols &symbols) const override {
    OpBuilder builder(module.getContext());
    auto kernels = gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
    symbols.insert(kernels);
    codegen::Symbols device(kernels);
    cuda::Module shared{symbols, device, getTarget(module).getPrecision() == Precision::Tf32,
                        program.isProfiled};
    for (exec::KernelOp op : module.getOps<exec::KernelOp>())
      if (isOnGpu(op.getRoot()))
        program.kernels[op.getName()] = {cuda::Kernel(op, shared).emit()};
    module.walk([&](exec::CallOp call) {
      const prim::RuntimeOp &op = prim::getRuntimeOp(call.getCallee());
      if (!op.cudaSource.empty() &&
          (!op.has(prim::RuntimeOp::HasGpuVersion) || op.runsOnGpu(call.getSignature().getResults())))
        shared.include(op.cudaSource);
    });
    if (!shared.source.empty())
      module->setAttr(kCudaSourceAttribute, builder.getStringAttr(llvm::join(shared.source, "\n")));
  }

  void addLoweringPasses(const PassList &passes) const override {
    passes.add(createLowerToNVVMPass());
    passes.add(createEmitPtxPass({passes.cacheFolder.str()}));
  }
};
} // namespace

const Backend &getCudaBackend() {
  static const CudaBackend kBackend;
  return kBackend;
}

} // namespace sluice
