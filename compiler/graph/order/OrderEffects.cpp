#include "compiler/graph/Passes.h"
#include "compiler/graph/Pipelines.h"
#include "compiler/graph/Variables.h"
#include "compiler/graph/order/Races.h"
#include "dialects/common/Warnings.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace sluice::graph;

namespace sluice {

#define GEN_PASS_DEF_ORDEREFFECTSPASS
#include "compiler/graph/Passes.h.inc"

/// A Switch reads a variable's view when it runs, so two that test one view need not agree. Each gets a copy.
static void copyChangingConditions(FuncOp entry, SignatureTable &signatures) {
  Effects effects(entry, signatures);
  for (NodeOp node : entry.getOps<NodeOp>()) {
    if (!isOp(node, "Switch") || node.getInputs().size() != 2 ||
        llvm::none_of(effects.getAliases(node.getInputs()[1]),
                      [&](const Alias &alias) { return effects.isWritten(alias.object); }))
      continue;
    OpBuilder builder(node);
    SmallVector<Value> after = node.getAfter();
    if (auto producer = node.getInputs()[0].getDefiningOp<NodeOp>())
      after.push_back(producer.getDone());
    node->setOperand(
        1, createUnaryNode(builder, node.getLoc(), "Snapshot", node.getName(), node.getInputs()[1], after)
               .getResult(0));
  }
}

/// Each effect follows the last write, and a write also follows the other effects since then.
static void addEdges(ArrayRef<Effect> effects, Paths &paths) {
  NodeOp lastWrite;
  SmallVector<NodeOp> sinceWrite;
  for (const Effect &effect : effects) {
    NodeOp node = effect.node;
    SmallVector<NodeOp> earlier = effect.isWrite() ? sinceWrite : SmallVector<NodeOp>();
    if (earlier.empty() && lastWrite)
      earlier.push_back(lastWrite);
    DenseSet<Operation *> unreached(earlier.begin(), earlier.end());
    if (!earlier.empty())
      paths.forEachAncestor(node, earlier.front(), Paths::Calls::Inlined, [&](NodeOp ancestor) {
        unreached.erase(ancestor);
        return !unreached.empty();
      });
    for (NodeOp other : earlier)
      if (unreached.contains(other) && !llvm::is_contained(node.getOrdered().take_front(1), other.getDone()))
        node.getOrderedMutable().append(other.getDone());
    if (effect.isWrite()) {
      lastWrite = node;
      sinceWrite.clear();
    } else {
      sinceWrite.push_back(node);
    }
  }
}

/// An enqueue that no edge puts before a later dequeue must not wait for the room which that would make.
static void letEnqueuesOverfill(ArrayRef<Effect> effects, Paths &paths) {
  DenseSet<Operation *> earlier;
  for (const Effect &effect : effects) {
    if (enqueues(effect.node))
      earlier.insert(effect.node);
    if (earlier.empty() || !findDequeuedInput(effect.node))
      continue;
    DenseSet<Operation *> unreached = earlier;
    paths.forEachAncestor(effect.node, effects.front().node, Paths::Calls::AsOneNode, [&](NodeOp ancestor) {
      unreached.erase(ancestor);
      return !unreached.empty();
    });
    for (Operation *enqueue : unreached)
      addSetting(cast<NodeOp>(enqueue), kOverfillsSetting, BoolAttr::get(enqueue->getContext(), true));
  }
}

namespace {
struct OrderEffectsPass : impl::OrderEffectsPassBase<OrderEffectsPass> {
  using OrderEffectsPassBase::OrderEffectsPassBase;

  void runOnOperation() override {
    SignatureTable signatures(&getContext());
    for (FuncOp entry : getGraphEntries(getOperation()))
      if (failed(order(entry, signatures)))
        signalPassFailure();
  }

  LogicalResult order(FuncOp entry, SignatureTable &signatures) {
    copyChangingConditions(entry, signatures);
    EffectsByObject byObject = groupByObject(Effects(entry, signatures));
    Frames frames;
    Liveness liveness;
    if (failed(frames.find(entry)) || failed(liveness.compute(entry, frames)))
      return failure();
    Paths paths(entry, frames);

    std::vector<Race> found;
    if (races != "ignore")
      found = findRaces(entry, byObject, frames, liveness, paths);
    for (const Race &race : found)
      (races == "error" ? emitError(race.node->getLoc()) : warn(race.node->getLoc(), "race"))
          << "entry '" << entry.getName() << "' has " << race.message;
    for (const auto &[object, onObject] : byObject) {
      letEnqueuesOverfill(onObject, paths);
      addEdges(onObject, paths);
    }
    return failure(races == "error" && !found.empty());
  }
};
} // namespace

} // namespace sluice
