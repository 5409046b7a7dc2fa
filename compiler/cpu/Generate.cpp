#include "compiler/cpu/Accounting.h"
#include "compiler/cpu/Entries.h"
#include "compiler/cpu/Kernel.h"
#include "compiler/cpu/Passes.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_GENERATECPUCODEPASS
#include "compiler/cpu/Passes.h.inc"

static void emitKernels(ModuleOp module, const cpu::Target &target, cpu::Program &program,
                        cpu::Symbols &symbols) {
  for (exec::KernelOp op : module.getOps<exec::KernelOp>()) {
    cpu::Launcher launcher(op, symbols);
    cpu::Kernel(op, launcher, target).emit();
    if (program.isProfiled)
      cpu::reportWork(op, launcher.getFrame());
    program.kernels[op.getName()] = {launcher.finish(), launcher.isTiny(), launcher.isPlain()};
  }
}

static bool hasPairs(ModuleOp module) {
  auto stopAtPairs = [](Operation *op) {
    return isa<prim::MatMulOp, prim::ConvOp>(op) && prim::multipliesPairs(op) ? WalkResult::interrupt()
                                                                              : WalkResult::advance();
  };
  return module.walk(stopAtPairs).wasInterrupted();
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
    cpu::Program program(module, profile);
    auto entries = llvm::filter_to_vector<6>(module.getOps<func::FuncOp>(), isEntry);
    SmallVector<SmallVector<cpu::EntryVersion>> versions(entries.size());
    bool isPortable = cpu == cpu::Target::kPortable;
    for (const cpu::Target &version :
         isPortable ? cpu::Target::getPortable(tune, hasPairs(module)) : std::vector{*target}) {
      symbols.version = isPortable ? &version : nullptr;
      emitKernels(module, version, program, symbols);
      for (auto [entry, list] : llvm::zip_equal(entries, versions))
        list.push_back(cpu::emitEntryVersion(entry, program, symbols));
    }
    symbols.version = nullptr;
    for (auto [entry, list] : llvm::zip_equal(entries, versions))
      cpu::emitEntry(entry, list, symbols);
    module.getBodyRegion().takeBody(generated->getBodyRegion());
    target->attachTo(module);
    setProgramData(module, program.getData());
  }
};
} // namespace

} // namespace sluice
