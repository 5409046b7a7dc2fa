#include "compiler/pipeline/Distribution.h"

#include "compiler/support/Errors.h"

using namespace mlir;

namespace sluice {

llvm::Error Distribution::check() const {
  if (replicas > 1 && (!devices.empty() || microBatches > 1))
    return makeError("--replicas gives each rank the whole graph, so it goes with neither --devices, --ranks "
                     "nor --micro-batches");
  if (devices.empty() && (!rules.empty() || usesFileDevices || randomSeed >= 0 || deviceMemory > 0))
    return makeError(
        "--place, --use-file-devices, --random-placement and --device-memory need --devices or --ranks");
  if (compresses && !hasProcesses())
    return makeError("--compress needs several ranks");
  for (StringRef rule : rules)
    if (!llvm::is_contained(devices, cantFail(DeviceName::parse(rule.rsplit('=').second))))
      return makeError("--place '{0}' names a device that is not among the devices", rule);
  return llvm::Error::success();
}

} // namespace sluice
