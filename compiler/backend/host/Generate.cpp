#include "compiler/backend/host/Generate.h"

#include "compiler/backend/cpu/Kernel.h"
#include "compiler/backend/cpu/Passes.h"
#include "compiler/backend/host/Entries.h"
#include "compiler/backend/kernel/Accounting.h"
#include "dialects/common/Devices.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_GENERATECPUCODEPASS
#include "compiler/backend/cpu/Passes.h.inc"

static void emitKernels(ModuleOp module, const cpu::Target &target, cpu::Program &program,
                        codegen::Symbols &symbols) {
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

static bool hasPairs(ModuleOp module) {
  auto stopAtPairs = [](Operation *op) {
    return isa<prim::MatMulOp, prim::ConvOp>(op) && prim::multipliesPairs(op) ? WalkResult::interrupt()
                                                                              : WalkResult::advance();
  };
  return module.walk(stopAtPairs).wasInterrupted();
}

LogicalResult cpu::generateProgram(ModuleOp module, const HostOptions &options,
                                   llvm::function_ref<void(Symbols &, Program &)> addGpuKernels) {
  llvm::Expected<Target> target = Target::get(options.cpu, options.tune);
  if (!target)
    return emitError(module.getLoc()) << toString(target.takeError());
  bool usesPairs = hasPairs(module);
  if (!usesPairs)
    target->dropPairs();
  for (exec::KernelOp kernel : module.getOps<exec::KernelOp>())
    if (!addGpuKernels && isOnGpu(kernel.getRoot()))
      return kernel.emitOpError("is for a GPU");
  // A new module keeps the names of entries apart from those of libm and the runtime.
  OwningOpRef<ModuleOp> generated = ModuleOp::create(module.getLoc());
  Symbols symbols(*generated);
  Program program(module, options.isProfiled);
  if (addGpuKernels)
    addGpuKernels(symbols, program);
  auto entries = llvm::filter_to_vector<6>(module.getOps<func::FuncOp>(), isEntry);
  SmallVector<SmallVector<EntryVersion>> versions(entries.size());
  bool isPortable = options.cpu == Target::kPortable;
  for (const Target &version :
       isPortable ? Target::getPortable(options.tune, usesPairs) : std::vector{*target}) {
    if (isPortable)
      symbols.version = {version.getLabel(), version.name, version.features};
    emitKernels(module, version, program, symbols);
    for (auto [entry, list] : llvm::zip_equal(entries, versions))
      list.push_back(emitEntryVersion(entry, program, symbols));
  }
  symbols.version.reset();
  for (auto [entry, list] : llvm::zip_equal(entries, versions))
    emitEntry(entry, list, symbols);
  module.getBodyRegion().takeBody(generated->getBodyRegion());
  target->attachTo(module);
  setProgramData(module, program.getData());
  return success();
}

namespace {
struct GenerateCpuCodePass : impl::GenerateCpuCodePassBase<GenerateCpuCodePass> {
  using GenerateCpuCodePassBase::GenerateCpuCodePassBase;

  void runOnOperation() override {
    if (failed(cpu::generateProgram(getOperation(), {cpu, tune, profile})))
      signalPassFailure();
  }
};
} // namespace

} // namespace sluice
