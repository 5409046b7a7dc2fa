#include "compiler/backend/host/Generate.h"
#include "compiler/backend/cuda/Kernel.h"
#include "compiler/backend/cuda/Passes.h"
#include "dialects/common/Devices.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_GENERATECUDACODEPASS
#include "compiler/backend/cuda/Passes.h.inc"

/// The file with the kernels that an op of the runtime launches, if it does.
static StringRef findKernelFile(StringRef callee) {
  return llvm::StringSwitch<StringRef>(callee)
      .Cases({"gpu_top_k", "gpu_sort_rows"}, "Sort.cu")
      .StartsWith("gpu_", "Random.cu")
      .Cases({"list_accumulate", "list_add", "list_gradient"}, "Lists.cu")
      .Default("");
}

namespace {
struct GenerateCudaCodePass : impl::GenerateCudaCodePassBase<GenerateCudaCodePass> {
  using GenerateCudaCodePassBase::GenerateCudaCodePassBase;

  void addKernels(codegen::Symbols &host, cpu::Program &program) {
    ModuleOp module = getOperation();
    OpBuilder builder(&getContext());
    auto kernels = gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
    host.insert(kernels);
    codegen::Symbols device(kernels);
    cuda::Module shared{host, device, allowsTf32, profile};
    for (exec::KernelOp op : module.getOps<exec::KernelOp>())
      if (isOnGpu(op.getRoot()))
        program.kernels[op.getName()] = {cuda::Kernel(op, shared).emit()};
    module.walk([&](exec::CallOp call) {
      if (StringRef file = findKernelFile(call.getCallee()); !file.empty())
        shared.include(file);
    });
    if (!shared.source.empty())
      module->setAttr(kCudaSourceAttribute, builder.getStringAttr(llvm::join(shared.source, "\n")));
  }

  void runOnOperation() override {
    auto add = [&](codegen::Symbols &host, cpu::Program &program) { addKernels(host, program); };
    if (failed(cpu::generateProgram(getOperation(), {cpu, tune, profile}, add)))
      signalPassFailure();
  }
};
} // namespace

} // namespace sluice
