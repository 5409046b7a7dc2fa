#include "compiler/cpu/Entries.h"
#include "compiler/cpu/Kernel.h"
#include "compiler/cpu/Passes.h"

using namespace mlir;
using sluice::prim::KernelKind;

namespace sluice {

#define GEN_PASS_DEF_GENERATECPUCODEPASS
#include "compiler/cpu/Passes.h.inc"

static void emitKernel(cpu::Kernel &kernel) {
  switch (kernel.op.getKind()) {
  case KernelKind::Loop:
    return emitLoopKernel(kernel);
  case KernelKind::Rows:
    return emitRowKernel(kernel);
  case KernelKind::Concat:
    return emitConcatKernel(kernel);
  case KernelKind::Scan:
    return emitScanKernel(kernel);
  case KernelKind::Scatter:
    return emitScatterKernel(kernel);
  case KernelKind::Matmul:
    return emitMatMulKernel(kernel);
  case KernelKind::Conv:
    return emitConvKernel(kernel);
  case KernelKind::Depthwise:
    return emitDepthwiseKernel(kernel);
  }
}

namespace {
struct GenerateCpuCodePass : impl::GenerateCpuCodePassBase<GenerateCpuCodePass> {
  using GenerateCpuCodePassBase::GenerateCpuCodePassBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    llvm::Expected<cpu::Target> target = cpu::Target::get(cpu, tune);
    if (!target) {
      emitError(module.getLoc()) << toString(target.takeError());
      return signalPassFailure();
    }
    // A new module keeps the names of entries apart from those of libm and the runtime.
    OwningOpRef<ModuleOp> generated = ModuleOp::create(module.getLoc());
    cpu::Symbols symbols(*generated);
    cpu::Program program(module);
    for (exec::KernelOp op : module.getOps<exec::KernelOp>()) {
      cpu::Kernel kernel(op, *target, symbols);
      emitKernel(kernel);
      program.launchers[op.getName()] = {kernel.finish(), kernel.isTiny()};
    }
    for (func::FuncOp entry : module.getOps<func::FuncOp>())
      if (isEntry(entry))
        cpu::emitEntry(entry, program, symbols);
    module.getBodyRegion().takeBody(generated->getBodyRegion());
    target->attachTo(module);
    setProgramData(module, program.getData());
  }
};
} // namespace

} // namespace sluice
