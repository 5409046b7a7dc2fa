#include "tools/sluice/report/MemoryPlan.h"

#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/NodeNames.h"
#include "dialects/exec/ExecOps.h"
#include "dialects/prim/Sizes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace sluice {

static int64_t countKnownBytes(RankedTensorType type) {
  if (isa<prim::ListType>(type.getElementType()))
    return 0;
  return countBytes(type.clone(llvm::filter_to_vector(type.getShape(), ShapedType::isStatic)));
}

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
  if (auto bytes = dyn_cast<exec::BytesOp>(size))
    return countKnownBytes(bytes.getTensorType());
  if (!isa<arith::AddIOp, arith::MaxSIOp>(size))
    return prim::getKnownInteger(size->getResult(0)).value_or(0);
  int64_t a = known.lookup(size->getOperand(0));
  int64_t b = known.lookup(size->getOperand(1));
  return isa<arith::AddIOp>(size) ? a + b : std::max(a, b);
}

namespace {
class PlanReader {
public:
  PlanReader(MemoryPlan &plan, const SymbolTable &kernels) : plan(plan), kernels(kernels) {}

  /// An op comes after those in its regions.
  void visit(Operation *op) {
    if (isa<exec::BytesOp, arith::ConstantOp, arith::AddIOp, arith::MaxSIOp>(op))
      known.try_emplace(op->getResult(0), evaluateBytes(op, known));
    else if (auto arena = dyn_cast<exec::ArenaOp>(op))
      addArena(arena);
    else if (auto weights = dyn_cast<exec::WeightsOp>(op);
             weights && constants.insert(weights.getValue()).second)
      plan.weightBytes += countBytes(weights.getValue().getShapedType());
    else if (auto launch = dyn_cast<exec::LaunchOp>(op))
      addStep(op, launch.getKernel(), kernels.lookup<exec::KernelOp>(launch.getKernel()).getRoot().getType(),
              launch.getOutput());
    else if (auto call = dyn_cast<exec::CallOp>(op))
      for (auto [index, result] : llvm::enumerate(call.getSignature().getResults()))
        addStep(op, call.getCallee(), result, call.getMade().empty() ? call.getOutputs()[index] : Value());
    if (!plan.steps.empty())
      stepsSoFar[op] = plan.steps.size() - 1;
  }

  /// What a loop or a branch uses lasts until that has ended.
  void findLastUses() {
    for (auto [step, buffer] : llvm::zip_equal(plan.steps, buffers))
      if (buffer)
        for (Operation *user : buffer.getUsers())
          step.lastUse = std::max(step.lastUse,
                                  stepsSoFar.lookup(buffer.getParentBlock()->findAncestorOpInBlock(*user)));
  }

private:
  void addArena(exec::ArenaOp arena) {
    int64_t bytes = known.lookup(arena.getBytes());
    known[arena.getBuffer()] = std::exchange(end, end + bytes);
    plan.arenas.push_back(
        {arena.getIndex() != 0, arena.getGpu(), bytes, static_cast<int64_t>(arena.getLive().value_or(0))});
  }

  void addStep(Operation *op, StringRef kernel, Type result, Value buffer) {
    auto type = cast<RankedTensorType>(result);
    MemoryPlan::Step step{.kernel = kernel,
                          .nodes = getNodeNames(op->getLoc()),
                          .type = type,
                          .place =
                              (isOnGpu(type) ? "GPU " : "") + (buffer ? describePlace(buffer) : "counted"),
                          .bytes = countKnownBytes(type),
                          .lastUse = plan.steps.size()};
    if (auto view = buffer ? buffer.getDefiningOp<exec::ViewOp>() : nullptr)
      step.offset = known.lookup(view.getBase()) + known.lookup(view.getOffset());
    plan.steps.push_back(step);
    buffers.push_back(buffer);
  }

  MemoryPlan &plan;
  const SymbolTable &kernels;
  /// Sizes, and where each arena starts.
  DenseMap<Value, int64_t> known;
  int64_t end = 0;
  DenseSet<Attribute> constants;
  std::vector<Value> buffers;
  DenseMap<Operation *, size_t> stepsSoFar;
};
} // namespace

MemoryPlan::MemoryPlan(Operation *entry, const SymbolTable &kernels) {
  PlanReader reader(*this, kernels);
  entry->walk([&](Operation *op) { reader.visit(op); });
  reader.findLastUses();
}

std::string MemoryPlan::Step::describeBytes() const {
  return type.hasStaticShape() && !isa<prim::ListType>(type.getElementType()) ? std::to_string(bytes) : "?";
}

std::string describe(const MemoryPlan::Arena &arena) {
  double waste =
      arena.liveBytes > 0 ? static_cast<double>(arena.bytes) / static_cast<double>(arena.liveBytes) - 1 : 0;
  return llvm::formatv("{0}arena{1}: {2} bytes, {3:f1}% above the largest live set of {4} bytes{5}",
                       arena.isSecond ? "second " : "", arena.isOnGpu ? " on the GPU" : "", arena.bytes,
                       100 * waste, arena.liveBytes, arena.isSecond ? ", if each unknown size is 1" : "");
}

} // namespace sluice
