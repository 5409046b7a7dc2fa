#include "compiler/driver/MemoryReport.h"

#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/NodeNames.h"
#include "dialects/common/Ranks.h"
#include "dialects/exec/ExecOps.h"
#include "dialects/prim/Sizes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace sluice {

static std::string describePlace(Value buffer) {
  if (auto address = buffer.getDefiningOp<exec::AddressOp>())
    buffer = address.getCounted();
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

/// The bytes that `size` comes to if each dynamic size is 1. `known` has those of its operands.
static int64_t evaluateBytes(Operation *size, const DenseMap<Value, int64_t> &known) {
  if (auto bytes = dyn_cast<exec::BytesOp>(size)) {
    RankedTensorType type = bytes.getTensorType();
    return countBytes(type.clone(llvm::filter_to_vector(type.getShape(), ShapedType::isStatic)));
  }
  if (!isa<arith::AddIOp, arith::MaxSIOp>(size))
    return prim::getKnownInteger(size->getResult(0)).value_or(0);
  int64_t a = known.lookup(size->getOperand(0));
  int64_t b = known.lookup(size->getOperand(1));
  return isa<arith::AddIOp>(size) ? a + b : std::max(a, b);
}

static void printArenas(Operation *entry, llvm::raw_ostream &stream) {
  DenseMap<Value, int64_t> known;
  entry->walk([&](Operation *op) {
    if (isa<exec::BytesOp, arith::ConstantOp, arith::AddIOp, arith::MaxSIOp>(op))
      known.try_emplace(op->getResult(0), evaluateBytes(op, known));
    auto arena = dyn_cast<exec::ArenaOp>(op);
    if (!arena)
      return;
    auto bytes = static_cast<double>(known.lookup(arena.getBytes()));
    auto live = static_cast<double>(arena.getLive().value_or(0));
    stream << llvm::formatv(
        "  {0}arena{5}: {1:f0} bytes, {2:f1}% above the largest live set of {3:f0} bytes{4}\n",
        arena.getIndex() == 0 ? "" : "second ", bytes, live > 0 ? 100 * (bytes / live - 1) : 0.0, live,
        arena.getIndex() == 0 ? "" : ", if each unknown size is 1", arena.getGpu() ? " on the GPU" : "");
  });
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
    stream << llvm::formatv("  {0,-15} {1,-24}{2,12}  {3,-24}{4}\n", kernel, result, bytes, place, node);
  };
  auto printResult = [&](Operation *op, StringRef kernel, Type result, Value buffer) {
    auto type = cast<RankedTensorType>(result);
    bool isSized = type.hasStaticShape() && !isa<prim::ListType>(type.getElementType());
    SmallVector<StringRef> nodes = getNodeNames(op->getLoc());
    printRow(kernel, describeShape(type.getShape()), isSized ? std::to_string(countBytes(type)) : "?",
             (isOnGpu(type) ? "GPU " : "") + (buffer ? describePlace(buffer) : "counted"),
             nodes.empty() ? "" : nodes.front());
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
    stream << separator << "entry " << describeEntry(entry) << "\n";
    printArenas(entry, stream);
    printWeights(entry, stream);
    printResults(entry, kernels, stream);
  }
}

} // namespace sluice
