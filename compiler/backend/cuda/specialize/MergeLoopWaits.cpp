#include "compiler/backend/cuda/Passes.h"
#include "compiler/prim/builder/Cleanup.h"
#include "compiler/prim/builder/Rewriting.h"
#include "dialects/common/Devices.h"
#include "dialects/prim/RuntimeOps.h"
#include "dialects/prim/Sizes.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_MERGELOOPWAITSPASS
#include "compiler/backend/cuda/Passes.h.inc"

static SmallVector<TransferOp> findDownloads(Region &region) {
  SmallVector<TransferOp> found;
  region.walk([&](TransferOp transfer) {
    if (!isOnGpu(transfer.getResult()))
      found.push_back(transfer);
  });
  return found;
}

static bool isScalarArithmetic(Operation *op) { return isa<arith::ArithDialect>(op->getDialect()); }

/// The ops of its block that `last` follows from, in order, and then itself.
static SmallVector<Operation *> findOwnSources(Operation *last) {
  llvm::SetVector<Operation *> found;
  found.insert(last);
  for (size_t next = 0; next < found.size(); ++next)
    for (Value operand : found[next]->getOperands())
      if (Operation *source = operand.getDefiningOp(); source && source->getBlock() == last->getBlock())
        found.insert(source);
  SmallVector<Operation *> ops = found.takeVector();
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  return ops;
}

static void repeatOps(OpBuilder builder, ArrayRef<Operation *> ops, IRMapping &mapping) {
  for (Operation *op : ops)
    builder.clone(*op, mapping);
}

/// The body starts the download for the next trip, so that one wait serves that and its own.
static void downloadConditionEarly(scf::WhileOp loop) {
  SmallVector<TransferOp> downloads = findDownloads(loop.getBefore());
  auto onlyComputes = [](Operation &op) {
    return op.hasTrait<SizedResult>() || isa<DimOp, ExtractOp>(op) || isScalarArithmetic(&op);
  };
  if (downloads.size() != 1 || !downloads.front().getType().hasStaticShape() ||
      findDownloads(loop.getAfter()).empty() ||
      !llvm::all_of(loop.getBeforeBody()->without_terminator(), onlyComputes))
    return;
  Value download = downloads.front();
  SmallVector<Operation *> ops = findOwnSources(download.getDefiningOp());
  IRMapping first;
  first.map(loop.getBeforeArguments(), loop.getInits());
  repeatOps(OpBuilder(loop), ops, first);

  IRMapping next;
  next.map(loop.getBeforeArguments(), loop.getYieldOp().getResults());
  Operation *ready = nullptr;
  for (Operation *op : ops)
    for (Value operand : op->getOperands())
      if (Operation *source = next.lookupOrDefault(operand).getDefiningOp();
          source && source->getBlock() == loop.getAfterBody() && (!ready || ready->isBeforeInBlock(source)))
        ready = source;
  repeatOps(OpBuilder(ready ? ready->getNextNode() : &loop.getAfterBody()->front()), ops, next);

  loop = addLoopVariables(loop, first.lookup(download));
  loop.getYieldOp()->getOpOperands().back().set(next.lookup(download));
  download.replaceAllUsesWith(loop.getBeforeArguments().back());
}

static arith::CmpIOp matchComparison(Value condition, arith::CmpIPredicate predicate) {
  auto comparison = condition.getDefiningOp<arith::CmpIOp>();
  return comparison && comparison.getPredicate() == predicate ? comparison : nullptr;
}

/// Whether it is `0 <= index && index < size`, or that with an excuse, where only the index varies.
static bool isRangeCheck(Value condition, Value index, scf::WhileOp loop) {
  auto isFixed = [&](Value value) { return isOutside(value, loop); };
  if (auto either = condition.getDefiningOp<arith::OrIOp>())
    return isFixed(either.getRhs()) && isRangeCheck(either.getLhs(), index, loop);
  auto both = condition.getDefiningOp<arith::AndIOp>();
  arith::CmpIOp lower = both ? matchComparison(both.getLhs(), arith::CmpIPredicate::sle) : nullptr;
  arith::CmpIOp upper = both ? matchComparison(both.getRhs(), arith::CmpIPredicate::slt) : nullptr;
  return lower && upper && getKnownInteger(lower.getLhs()) == 0 && lower.getRhs() == index &&
         upper.getLhs() == index && isFixed(upper.getRhs());
}

/// The ops from reading an unsigned index to its check, if that is all which `download` is for. Else none.
static SmallVector<Operation *> findIndexCheck(TransferOp download, scf::WhileOp loop) {
  auto read = download->hasOneUse() ? dyn_cast<ExtractOp>(*download->user_begin()) : nullptr;
  if (!read || download.getType().getRank() != 0 ||
      !download.getType().getElementType().isUnsignedInteger(64))
    return {};
  llvm::SetVector<Operation *> found;
  found.insert(read);
  for (size_t next = 0; next < found.size(); ++next)
    found.insert_range(found[next]->getUsers());
  SmallVector<Operation *> ops = found.takeVector();
  if (llvm::any_of(ops, [&](Operation *op) { return op->getBlock() != loop.getAfterBody(); }))
    return {};
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  auto check = dyn_cast<CheckOp>(ops.back());
  auto isKnownAfterLoop = [&](Value value) { return value == read || isOutside(value, loop); };
  bool fits = check && llvm::all_of(ArrayRef(ops).drop_front().drop_back(), isScalarArithmetic) &&
              isRangeCheck(check.getCondition(), read, loop) &&
              llvm::all_of(check.getValues(), isKnownAfterLoop);
  return fits ? ops : SmallVector<Operation *>();
}

/// Primitives are safe with any index. The loop must leave no trace, and fail in no other way.
static bool canRunPastBadIndex(scf::WhileOp loop) {
  auto isHarmless = [](Operation *op) {
    if (auto check = dyn_cast<CheckOp>(op))
      return check.getStatus() == Status::InvalidArgument;
    if (isa<prim::CallOp>(op))
      return calls(op, RuntimeOp::OnLists) || calls(op, RuntimeOp::Pure);
    return !isa<StoreOp>(op);
  };
  return !loop.walk([&](Operation *op) {
                return isHarmless(op) ? WalkResult::advance() : WalkResult::interrupt();
              })
              .wasInterrupted();
}

/// The loop carries the largest index on the GPU, and whether it has made a trip on the host.
static scf::WhileOp checkAfterLoop(scf::WhileOp loop, TransferOp download, ArrayRef<Operation *> ops) {
  ImplicitLocOpBuilder builder(download.getLoc(), loop);
  auto makeScalar = [&](RankedTensorType type, uint64_t number) -> Value {
    return ConstantOp::create(builder,
                              DenseElementsAttr::get(type, APInt(type.getElementTypeBitWidth(), number)));
  };
  Value index = download.getInput();
  auto flagType = RankedTensorType::get({}, builder.getI1Type());
  Value afterTrip = makeScalar(flagType, 1);
  loop = addLoopVariables(loop, {makeScalar(flagType, 0), makeScalar(getTensorType(index), 0)});
  MutableArrayRef<OpOperand> carried = loop.getYieldOp()->getOpOperands().take_back(2);
  builder.setInsertionPoint(download);
  carried[0].set(afterTrip);
  carried[1].set(MapOp::create(builder, index.getType(), Function::Max, ValueRange{carried[1].get(), index},
                               ValueRange()));

  builder.setInsertionPointAfter(loop);
  ValueRange results = loop.getResults().take_back(2);
  IRMapping mapping;
  mapping.map(index, results[1]);
  builder.clone(*download, mapping);
  repeatOps(builder, ops.drop_back(), mapping);
  Value hasNoTrip =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, ExtractOp::create(builder, results[0], 0),
                            arith::ConstantIntOp::create(builder, 0, 64));
  Value condition = cast<CheckOp>(ops.back()).getCondition();
  mapping.map(condition, arith::OrIOp::create(builder, mapping.lookup(condition), hasNoTrip));
  builder.clone(*ops.back(), mapping);
  for (Operation *op : llvm::reverse(ops))
    op->erase();
  download.erase();
  return loop;
}

/// Only if the loop then has no wait left. A bad index cannot keep such a loop from ending.
static bool checkIndicesAfterLoop(scf::WhileOp loop) {
  SmallVector<TransferOp> downloads = findDownloads(loop.getAfter());
  auto checks =
      llvm::map_to_vector(downloads, [&](TransferOp download) { return findIndexCheck(download, loop); });
  if (!findDownloads(loop.getBefore()).empty() ||
      llvm::any_of(checks, [](const auto &ops) { return ops.empty(); }) || !canRunPastBadIndex(loop))
    return false;
  // Each goes right behind the loop, so the last goes first.
  for (auto [download, ops] : llvm::reverse(llvm::zip_equal(downloads, checks)))
    loop = checkAfterLoop(loop, download, ops);
  return true;
}

namespace {
struct MergeLoopWaitsPass : impl::MergeLoopWaitsPassBase<MergeLoopWaitsPass> {
  void runOnOperation() override {
    getOperation().walk([](scf::WhileOp loop) {
      if (!checkIndicesAfterLoop(loop))
        downloadConditionEarly(loop);
    });
    eraseDeadOps(getOperation().front());
  }
};
} // namespace

} // namespace sluice
