#include "compiler/prim/distribute/Passes.h"
#include "compiler/prim/distribute/Placer.h"
#include "dialects/common/Processes.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_PLACEPASS
#include "compiler/prim/distribute/Passes.h.inc"

static void record(ModuleOp module, Groups &groups, ArrayRef<DeviceName> devices) {
  Builder builder(module);
  SmallVector<int64_t> gpuProcesses;
  for (DeviceName device : devices)
    if (device.isGpu)
      gpuProcesses.push_back(device.process);
  int64_t processCount = countProcesses(devices);
  module.walk([&](Operation *op) {
    auto variable = dyn_cast<prim::VariableOp>(op);
    if (variable ? variable.getRole() == prim::Role::Frozen : !takesDevice(op))
      return;
    // A variable that only an output reads has had no op to follow.
    const auto *first = std::ranges::find(devices, 0, &DeviceName::process);
    DeviceName device = devices[groups.get(op).device.value_or(first - devices.begin())];
    if (processCount > 1)
      setProcess(op, device.process);
    if (!gpuProcesses.empty() && !device.isGpu)
      op->setAttr(kOnHostAttribute, builder.getUnitAttr());
  });
  module->removeAttr(kFileDevicesAttribute);
  module->removeAttr(kColocationsAttribute);
  if (processCount == 1)
    return;
  setProcessCount(module, processCount);
  module->setAttr(kGpuProcessesAttribute, builder.getDenseI64ArrayAttr(gpuProcesses));
}

namespace {
struct PlacePass : impl::PlacePassBase<PlacePass> {
  using PlacePassBase::PlacePassBase;

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }

  LogicalResult run(ModuleOp module) {
    llvm::Expected<SmallVector<DeviceName>> names = parseDevices(devices);
    if (!names)
      return emitError(module.getLoc()) << toString(names.takeError());
    Groups groups(module, *names);
    if (failed(groups.applyRules(rules)))
      return failure();
    groups.applyFile();
    if (randomSeed < 0)
      groups.joinUpdates();

    // The calls decide where the variables are, and the initializers follow.
    auto functions = llvm::filter_to_vector<6>(module.getOps<func::FuncOp>(), std::not_fn(isInitializer));
    llvm::append_range(functions, llvm::make_filter_range(module.getOps<func::FuncOp>(), isInitializer));
    Placer placer(module, groups, *names, {bytesPerSecond, latency}, static_cast<double>(deviceMemory));
    std::mt19937_64 generator(randomSeed);
    auto place = [&](func::FuncOp function) {
      if (randomSeed >= 0)
        return placer.placeAtRandom(function, generator);
      return makesStages && !isInitializer(function) ? placer.placeInStages(function)
                                                     : placer.placeGreedily(function);
    };
    for (func::FuncOp function : functions)
      if (failed(place(function)))
        return failure();
    record(module, groups, *names);
    return success();
  }
};
} // namespace

} // namespace sluice
