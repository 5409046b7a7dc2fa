#include "tools/sluice/report/GpuReport.h"

#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Processes.h"
#include "dialects/exec/ExecOps.h"
#include "dialects/prim/Algorithms.h"
#include "dialects/prim/Sizes.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

/// Each kind of step once, without the views and the constants.
static std::string listSteps(exec::KernelOp kernel, Operation *except = nullptr) {
  llvm::SetVector<StringRef> steps;
  for (Primitive op : kernel.getOps<Primitive>()) {
    if (auto map = dyn_cast<MapOp>(*op))
      steps.insert(stringifyEnum(map.getFunction()));
    else if (op != except && !isa<View, ConstantOp>(*op))
      steps.insert(op->getName().stripDialect());
  }
  return steps.empty() ? "copy" : llvm::join(steps, " ");
}

static std::string describeWork(exec::KernelOp kernel) {
  switch (kernel.getKind()) {
  case KernelKind::Cublas:
    return "cuBLASLt: " + listSteps(kernel);
  case KernelKind::Cudnn:
    return "cuDNN: " + listSteps(kernel);
  case KernelKind::Attention:
    return "attention, with no scores in memory";
  default:
    break;
  }
  for (Operation &op : *kernel.getBody()) {
    if (getAlgorithm(&op).value_or(Algorithm::Tiles) == Algorithm::Tiles)
      continue;
    std::string call = isa<MatMulOp>(op) ? "cuBLASLt: matmul" : "cuDNN: conv";
    if (getAlgorithm(&op) == Algorithm::LibraryPlanarConv)
      call += " in planes";
    return kernel.getOps<MapOp>().empty() ? call : call + "; then a kernel: " + listSteps(kernel, &op);
  }
  return listSteps(kernel);
}

void printGpuReport(ModuleOp module, llvm::raw_ostream &stream) {
  SymbolTable kernels(module);
  for (Operation *entry : getEntries(module)) {
    llvm::MapVector<exec::KernelOp, int64_t> launches;
    entry->walk([&](exec::LaunchOp launch) {
      if (auto kernel = kernels.lookup<exec::KernelOp>(launch.getKernel()); isOnGpu(kernel.getRoot()))
        ++launches[kernel];
    });
    if (!launches.empty())
      stream << "\non the GPU, in entry " << describeEntry(entry) << "\n";
    for (auto [kernel, count] : launches) {
      RankedTensorType result = getTensorType(kernel.getRoot());
      stream << llvm::formatv("  {0,3} x {1,-15} {2,-27} {3}\n", count, kernel.getName(),
                              describeElement(result.getElementType()) + describeShape(result.getShape()),
                              describeWork(kernel));
    }
  }
}

} // namespace sluice
