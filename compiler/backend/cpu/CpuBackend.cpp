// The back end for CPUs. specialize/ packs the right operands of contractions and chooses Winograd's
// convolution. Each kernel then becomes vector loops: a dense layer, say, is a GEMM over register tiles, with
// its bias and activation applied while the sums are still in registers. x86/ describes the processors.
#include "compiler/backend/Backend.h"
#include "compiler/backend/cpu/Kernel.h"
#include "compiler/backend/cpu/Passes.h"
#include "compiler/backend/kernel/Accounting.h"
#include "compiler/schedule/Passes.h"
#include "dialects/common/Devices.h"

using namespace mlir;

namespace sluice {

namespace {
struct CpuBackend : Backend {
  void addSpecializePasses(const PassList &passes) const override {
    passes.addOptional(createWidenInTilesPass());
    passes.addOptional(createGrowInPlacePass());
    passes.addOptional(createReadFromStacksPass());
    passes.addOptional(createRecomputeAttentionPass());
    passes.addOptional(createSkipHiddenScoresPass());
    passes.addOptional(createShareConcatInputsPass());
    passes.addOptional(createWinogradPass());
    passes.add(createPairFactorsPass());
    passes.addOptional(createPackOperandsPass());
    passes.addOptional(createSplitReductionsPass());
    passes.addOptional(createJoinShortRowsPass());
  }

  void addFusionPasses(const PassList &passes) const override {
    if (!passes.target.hasGpu())
      passes.addOptional(createJoinKernelsPass());
  }

  void addOrderingPasses(const PassList &passes) const override {
    if (!passes.target.hasGpu())
      passes.addOptional(createFindStrandsPass());
  }

  void emitKernels(ModuleOp module, const Target &target, host::Program &program,
                   codegen::Symbols &symbols) const override {
    for (exec::KernelOp op : module.getOps<exec::KernelOp>()) {
      if (isOnGpu(op.getRoot()))
        continue;
      cpu::Launcher launcher(op, symbols);
      cpu::Kernel(op, launcher, target).emit();
      if (program.isProfiled)
        codegen::reportWork(op, launcher.getFrame().code, launcher.getFrame().evaluator);
      program.kernels[op.getName()] = {launcher.finish(), launcher.isTiny(), launcher.isPlain()};
    }
  }

  bool dependsOnHost() const override { return true; }
};
} // namespace

const Backend &getCpuBackend() {
  static const CpuBackend kBackend;
  return kBackend;
}

} // namespace sluice
