#include "compiler/prim/builder/Cleanup.h"
#include "compiler/schedule/Passes.h"
#include "compiler/schedule/fusion/Group.h"
#include "dialects/prim/Messages.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

#include <deque>

using namespace mlir;
using namespace sluice::prim;
using sluice::fuse::Group;

namespace sluice {

#define GEN_PASS_DEF_FUSEPASS
#include "compiler/schedule/Passes.h.inc"

/// After a wait for another process, a contraction would no longer run beside that process's work, and the
/// sum of two results would keep both in memory meanwhile.
static bool belongsBeforeWait(Operation *op) {
  auto isComputed = [](Value operand) {
    return isa_and_nonnull<MapOp, Contraction, TransposeOp>(skipReshapes(operand).getDefiningOp());
  };
  return isa<Contraction>(op) || (isa<MapOp>(op) && llvm::count_if(op->getOperands(), isComputed) > 1);
}

namespace {

using Request = std::pair<Group *, fuse::PathId>;

/// Who needs the result of an op.
struct Demand {
  llvm::SmallSetVector<Request, 2> requests;
  /// Something other than a kernel's own code reads it.
  bool inMemory = false;
};

/// Visits users before their operands, so each op's demand is complete when its turn comes.
class Planner {
public:
  explicit Planner(bool separate) : separate(separate) {}

  std::deque<Group> plan(Block &block) {
    visit(block);
    return std::move(groups);
  }

private:
  void visit(Block &block) {
    for (Operation &op : llvm::reverse(block)) {
      if (op.hasTrait<SizedResult>() && !isa<FusionOp, TransferOp>(op)) {
        if (!placedEarly.contains(&op))
          place(&op);
        continue;
      }
      if (calls(&op, RuntimeOp::WaitsForProcesses))
        groupsAfterWait.insert_range(
            llvm::make_pointer_range(llvm::drop_begin(groups, groupsAfterWait.size())));
      needOperandsInMemory(&op);
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          if (isa<FusionOp>(op))
            inner.walk([&](Operation *fused) { needOperandsInMemory(fused); });
          else
            visit(inner);
    }
  }

  void needOperandsInMemory(Operation *op) {
    for (Value operand : getTensorOperands(op))
      demands[operand].inMemory = true;
  }

  void join(Operation *op, Request request) {
    auto [group, path] = request;
    group->add(op, path);
    for (OpOperand &operand : op->getOpOperands())
      if (isTensor(operand.get()))
        demands[operand.get()].requests.insert(
            {group, group->getOperandPath(op, path, operand.getOperandNumber())});
    size_t size = group->getOps().size();
    if (size >= kLongChain)
      for (Operation *member : llvm::to_vector(group->getOps().take_back(size == kLongChain ? size : 1)))
        // A free op may join further kernels, which then need its operands too.
        if (isa<MapOp>(member) && !fuse::isFree(member))
          placeLeaves(member);
  }

  /// The sum of very many terms would else fill kernels by itself, and leave each term a kernel of its own.
  void placeLeaves(Operation *user) {
    auto isOwnMap = [](Value value) { return value.hasOneUse() && value.getDefiningOp<MapOp>(); };
    for (Value operand : user->getOperands()) {
      Operation *leaf = operand.getDefiningOp();
      if (operand.hasOneUse() && isa_and_nonnull<MapOp, BroadcastOp>(leaf) &&
          llvm::none_of(leaf->getOperands(), isOwnMap) && placedEarly.insert(leaf).second)
        place(leaf);
    }
  }

  void place(Operation *op) {
    Demand demand = demands.lookup(op->getResult(0));
    auto isAdmitted = [&](Request request) { return request.first->admits(op, request.second); };
    // Work that moved into a loop would be repeated.
    bool hasOneUser = !demand.inMemory && demand.requests.size() == 1 &&
                      demand.requests.front().first->getOps().front()->getBlock() == op->getBlock();
    bool staysAhead =
        hasOneUser && belongsBeforeWait(op) && groupsAfterWait.contains(demand.requests.front().first);
    bool isCopied = fuse::isFree(op) && (demand.requests.size() < 2 || !fuse::joinsHeads(op));
    bool mayJoin = isCopied || (!separate && hasOneUser && !staysAhead);
    // A kernel has one copy of an op, so it must admit the op along all its paths or along none.
    llvm::SmallPtrSet<Group *, 2> refusing;
    for (Request request : demand.requests)
      if (!mayJoin || !isAdmitted(request))
        refusing.insert(request.first);
    for (Request request : demand.requests)
      if (!refusing.contains(request.first))
        join(op, request);
    if (refusing.empty() && !demand.inMemory)
      return;
    if (isa<ConstantOp, ReshapeOp>(op))
      needOperandsInMemory(op);
    else
      join(op, {&groups.emplace_back(), Group::kRootPath});
  }

  static constexpr size_t kLongChain = 16;

  bool separate;
  DenseSet<Operation *> placedEarly;
  DenseMap<Value, Demand> demands;
  std::deque<Group> groups;
  DenseSet<Group *> groupsAfterWait;
};

} // namespace

/// Copies operands before their users, in an order that depends only on the kernel's own structure. Equal
/// layers of a model then give equal kernels, wherever their constants stood in the file.
static void copyInto(OpBuilder &builder, Operation *op, ArrayRef<Operation *> members, IRMapping &mapping) {
  for (Value operand : op->getOperands())
    if (!mapping.contains(operand) && llvm::is_contained(members, operand.getDefiningOp()))
      copyInto(builder, operand.getDefiningOp(), members, mapping);
  builder.clone(*op, mapping);
}

/// The fusion takes the location of the op that a profile would blame.
static FusionOp createFusion(const Group &group) {
  ArrayRef<Operation *> ops = group.getOps();
  Operation *root = ops.front();
  const auto *heaviest = llvm::find_if(ops, llvm::IsaPred<Contraction>);
  OpBuilder builder(root);
  Value result = root->getResult(0);
  auto fusion = FusionOp::create(builder, (heaviest == ops.end() ? root : *heaviest)->getLoc(),
                                 result.getType(), group.getKind(), getDynamicSizes(result), /*run=*/nullptr);
  builder.createBlock(&fusion.getRegion());
  IRMapping mapping;
  copyInto(builder, root, ops, mapping);
  YieldOp::create(builder, root->getLoc(), mapping.lookup(result));
  return fusion;
}

namespace {
struct FusePass : impl::FusePassBase<FusePass> {
  using FusePassBase::FusePassBase;

  void runOnOperation() override {
    Block &block = getOperation().front();
    std::deque<Group> groups = Planner(separate).plan(block);
    // All are copied before any is replaced, because a view may be the root of one kernel and a part of
    // others.
    auto fusions = llvm::map_to_vector(groups, createFusion);
    for (auto [group, fusion] : llvm::zip_equal(groups, fusions))
      group.getOps().front()->replaceAllUsesWith(fusion);
    eraseDeadOps(block);
  }
};
} // namespace

} // namespace sluice
