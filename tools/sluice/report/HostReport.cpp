#include "tools/sluice/report/HostReport.h"

#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/NodeNames.h"
#include "dialects/common/Processes.h"
#include "dialects/exec/ExecOps.h"
#include "dialects/prim/RuntimeOps.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace sluice {

static std::string describe(Type tensor) {
  auto type = cast<RankedTensorType>(tensor);
  return isa<prim::ListType>(type.getElementType())
             ? "list"
             : describeElement(type.getElementType()) + describeShape(type.getShape());
}

static void printHostWork(Operation *entry, const SymbolTable &kernels, llvm::raw_ostream &stream) {
  bool isEmpty = true;
  auto print = [&](Operation *op, StringRef what, TypeRange results) {
    SmallVector<StringRef> nodes = getNodeNames(op->getLoc());
    stream << llvm::formatv(
        "  {0,-23} {1,-23} {2}{3}\n", what, results.empty() ? "" : describe(results.back()),
        nodes.empty() ? "" : nodes.front(), op->getParentOfType<scf::WhileOp>() ? " (in a loop)" : "");
    isEmpty = false;
  };
  entry->walk([&](Operation *op) {
    if (auto launch = dyn_cast<exec::LaunchOp>(op)) {
      if (Type result = kernels.lookup<exec::KernelOp>(launch.getKernel()).getRoot().getType();
          !isOnGpu(result))
        print(op, launch.getKernel(), result);
    } else if (auto call = dyn_cast<exec::CallOp>(op);
               call && !prim::getRuntimeOp(call.getCallee()).runsOnGpu(call.getSignature().getResults())) {
      print(op, call.getCallee(), call.getSignature().getResults());
    } else if (auto transfer = dyn_cast<exec::TransferOp>(op)) {
      print(op, isOnGpu(transfer.getTensorType()) ? "copy to the GPU" : "copy from the GPU",
            transfer.getTensorType());
    } else if (isa<exec::WaitOp>(op)) {
      print(op, "wait for the GPU", {});
    }
  });
  if (isEmpty)
    stream << "  nothing but the copies of inputs and outputs\n";
}

void printHostReport(ModuleOp module, llvm::raw_ostream &stream) {
  SymbolTable kernels(module);
  for (Operation *entry : getEntries(module)) {
    stream << "\non the host, in entry " << describeEntry(entry) << "\n";
    printHostWork(entry, kernels, stream);
  }
}

} // namespace sluice
