#include "compiler/driver/MemoryReport.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/NodeNames.h"
#include "dialects/exec/ExecOps.h"
#include "dialects/prim/Sizes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace sluice {

static int64_t countBytes(ShapedType type) {
  return type.getNumElements() * getElementBytes(type.getElementType());
}

static std::string describePlace(Value buffer) {
  if (auto output = buffer.getDefiningOp<exec::OutputOp>())
    return "output " + std::to_string(output.getIndex());
  if (buffer.getDefiningOp<exec::OwnOp>())
    return "in place";
  auto view = buffer.getDefiningOp<exec::ViewOp>();
  if (!view)
    return "counted";
  auto arena = view.getBase().getDefiningOp<exec::ArenaOp>();
  std::optional<int64_t> offset = prim::getKnownInteger(view.getOffset());
  return arena && arena.getIndex() == 0 && offset ? "arena + " + std::to_string(*offset) : "second arena";
}

static void printArenas(Operation *entry, llvm::raw_ostream &stream) {
  int64_t bytes = 0;
  int64_t live = 0;
  bool hasSecond = false;
  entry->walk([&](exec::ArenaOp arena) {
    hasSecond |= arena.getIndex() == 1;
    bytes += arena.getIndex() == 0 ? prim::getKnownInteger(arena.getBytes()).value_or(0) : 0;
    live += static_cast<int64_t>(arena.getLive().value_or(0));
  });
  double excess = live > 0 ? 100.0 * static_cast<double>(bytes - live) / static_cast<double>(live) : 0;
  stream << llvm::formatv("  arena: {0} bytes, {1:f1}% above the largest live set of {2} bytes\n", bytes,
                          excess, live);
  if (hasSecond)
    stream << "  second arena: sized by the inputs of each call\n";
}

static void printWeights(Operation *entry, llvm::raw_ostream &stream) {
  DenseSet<Attribute> seen;
  int64_t bytes = 0;
  entry->walk([&](exec::WeightsOp weights) {
    if (seen.insert(weights.getValue()).second)
      bytes += countBytes(weights.getValue().getShapedType());
  });
  stream << "  weights: " << bytes << " bytes\n";
}

static void printResults(Operation *entry, const SymbolTable &kernels, llvm::raw_ostream &stream) {
  auto printRow = [&](StringRef kernel, StringRef result, StringRef bytes, StringRef place, StringRef node) {
    stream << llvm::formatv("  {0,-16}{1,-24}{2,12}  {3,-20}{4}\n", kernel, result, bytes, place, node);
  };
  auto printResult = [&](Operation *op, StringRef kernel, Type result, Value buffer) {
    auto type = cast<RankedTensorType>(result);
    bool isSized = type.hasStaticShape() && !isa<prim::ListType>(type.getElementType());
    SmallVector<StringRef> nodes = getNodeNames(op->getLoc());
    printRow(kernel, describeShape(type.getShape()), isSized ? std::to_string(countBytes(type)) : "?",
             buffer ? describePlace(buffer) : "counted", nodes.empty() ? "" : nodes.front());
  };
  stream << "\n";
  printRow("kernel", "result", "bytes", "place", "node");
  entry->walk([&](Operation *op) {
    if (auto launch = dyn_cast<exec::LaunchOp>(op)) {
      Type result = kernels.lookup<exec::KernelOp>(launch.getKernel()).getRoot().getType();
      printResult(op, launch.getKernel(), result, launch.getOutput());
    } else if (auto call = dyn_cast<exec::CallOp>(op)) {
      for (auto [index, result] : llvm::enumerate(call.getSignature().getResults()))
        printResult(op, call.getCallee(), result,
                    call.getMade().empty() ? call.getOutputs()[index] : Value());
    }
  });
}

void printMemoryReport(ModuleOp module, llvm::raw_ostream &stream) {
  SymbolTable kernels(module);
  llvm::ListSeparator separator("\n");
  for (Operation *entry : getEntries(module)) {
    stream << separator << "entry " << getEntryInterface(entry).name << "\n";
    printArenas(entry, stream);
    printWeights(entry, stream);
    printResults(entry, kernels, stream);
  }
}

} // namespace sluice
