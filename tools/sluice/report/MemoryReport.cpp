#include "tools/sluice/report/MemoryReport.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/Interface.h"
#include "dialects/common/Processes.h"
#include "tools/sluice/report/MemoryPlan.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace sluice {

static void printPlan(const MemoryPlan &plan, llvm::raw_ostream &stream) {
  for (const MemoryPlan::Arena &arena : plan.arenas)
    stream << "  " << describe(arena) << "\n";
  stream << "  weights: " << plan.weightBytes << " bytes\n\n";
  auto printRow = [&](StringRef kernel, StringRef result, StringRef bytes, StringRef place, StringRef node) {
    stream << llvm::formatv("  {0,-15} {1,-24}{2,12}  {3,-24}{4}\n", kernel, result, bytes, place, node);
  };
  printRow("kernel", "result", "bytes", "place", "node");
  for (const MemoryPlan::Step &step : plan.steps)
    printRow(step.kernel, describeShape(step.type.getShape()), step.describeBytes(), step.place,
             step.nodes.empty() ? "" : step.nodes.front());
}

void printMemoryReport(ModuleOp module, llvm::raw_ostream &stream) {
  SymbolTable kernels(module);
  llvm::ListSeparator separator("\n");
  for (Operation *entry : getEntries(module)) {
    stream << separator << "entry " << describeEntry(entry) << "\n";
    printPlan(MemoryPlan(entry, kernels), stream);
  }
}

} // namespace sluice
