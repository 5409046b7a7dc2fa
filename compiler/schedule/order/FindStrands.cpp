#include "compiler/schedule/Lifetimes.h"
#include "compiler/schedule/Passes.h"
#include "sluice_rt.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_FINDSTRANDSPASS
#include "compiler/schedule/Passes.h.inc"

/// Bounds the memory that waits to be reused, and the time of this pass.
static constexpr size_t kMostKernels = 64;
static constexpr int64_t kMostCycles = 2 * SLUICE_CYCLES_WORTH_A_THREAD;
/// The versions of a portable program share one plan, so this is a middling vector.
static constexpr int64_t kLanes = 8;

static bool needsCounting(Operation *op) {
  return llvm::any_of(op->getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    return isa<StoreOp>(user) || takesReference(use) || (isa<ReshapeOp>(user) && needsCounting(user));
  });
}

/// Nothing for a kernel that may be large, or whose memory is counted and so may be another's too.
static std::optional<int64_t> estimateCycles(FusionOp fusion) {
  auto isStatic = [](Value value) { return !isTensor(value) || getTensorType(value).hasStaticShape(); };
  double cycles = 0;
  for (Operation &op : fusion.getBody()->without_terminator()) {
    if (isa<FusionOp, WinogradOp>(op) || !llvm::all_of(op.getOperands(), isStatic) ||
        !isStatic(op.getResult(0)))
      return std::nullopt;
    if (auto primitive = dyn_cast<Primitive>(op)) {
      Work work = primitive.getWork();
      cycles += work.countAllTerms<double>(getStaticShape) * static_cast<double>(work.cycles) / kLanes;
    }
  }
  return cycles < kMostCycles && !needsCounting(fusion) ? std::optional(static_cast<int64_t>(cycles))
                                                        : std::nullopt;
}

namespace {
class StrandFinder {
public:
  void visit(Block &block) {
    for (Operation &op : block) {
      auto fusion = dyn_cast<FusionOp>(op);
      if (std::optional<int64_t> cycles = fusion ? estimateCycles(fusion) : std::nullopt)
        add(fusion, *cycles);
      else if (!isa<ReshapeOp, ConstantOp, arith::ConstantOp>(op))
        endRun();
    }
  }

private:
  struct Group {
    SmallVector<FusionOp> kernels;
    int64_t cycles = 0;
  };

  /// A kernel that needs the results of several strands comes after all of them.
  void add(FusionOp fusion, int64_t cycles) {
    llvm::SmallSetVector<size_t, 2> needed;
    for (Value operand : getUsedValues(fusion))
      if (auto found = groupOf.find(skipReshapes(operand)); found != groupOf.end())
        needed.insert(found->second);
    if (needed.size() > 1 || groupOf.size() == kMostKernels) {
      endRun();
      needed.clear();
    }
    size_t number = needed.empty() ? groups.size() : needed.front();
    groups.resize(std::max(groups.size(), number + 1));
    groups[number].kernels.push_back(fusion);
    groups[number].cycles += cycles;
    groupOf[fusion] = number;
  }

  void endRun() {
    int64_t total = 0;
    int64_t longest = 0;
    for (const Group &group : groups) {
      total += group.cycles;
      longest = std::max(longest, group.cycles);
    }
    if (total - std::max(longest, total / 2) >= SLUICE_CYCLES_WORTH_A_THREAD) {
      for (const Group &group : groups)
        for (FusionOp fusion : group.kernels)
          fusion.setRun(runs);
      ++runs;
    }
    groups.clear();
    groupOf.clear();
  }

  SmallVector<Group> groups;
  DenseMap<Value, size_t> groupOf;
  int64_t runs = 0;
};

struct FindStrandsPass : impl::FindStrandsPassBase<FindStrandsPass> {
  void runOnOperation() override {
    StrandFinder finder;
    getOperation().walk([&](Block *block) {
      if (!isa<FusionOp>(block->getParentOp()))
        finder.visit(*block);
    });
  }
};
} // namespace

} // namespace sluice
