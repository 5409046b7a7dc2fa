#include "compiler/graph/Passes.h"
#include "compiler/graph/Variables.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::graph;

namespace sluice {

#define GEN_PASS_DEF_SHAREBUFFERSPASS
#include "compiler/graph/Passes.h.inc"

/// XLA has no buffers to share, so there these ops only give their result.
static bool updatesInPlace(NodeOp node) {
  return has(node, Trait::OverwritesInput) && !node.getSettings().contains(kXlaMark) &&
         !node.getInputs().empty() && !node.getOutputs().empty();
}

/// The input whose buffer a node's output is, or null.
static Value findShown(Value value) {
  auto node = value.getDefiningOp<NodeOp>();
  if (!node || !(isView(node) || updatesInPlace(node)))
    return nullptr;
  return node.getInputs()[isIdentity(node) ? cast<OpResult>(value).getResultNumber() : 0];
}

/// What a branch or a loop may hand on as `value`.
static SmallVector<Value> findHandedOn(Value value) {
  auto getYielded = [](Region &region, unsigned index) {
    return region.front().getTerminator()->getOperand(index);
  };
  auto argument = dyn_cast<BlockArgument>(value);
  unsigned index = argument ? argument.getArgNumber() : cast<OpResult>(value).getResultNumber();
  Operation *op = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  if (auto branch = dyn_cast<IfOp>(op))
    return {getYielded(branch.getThenRegion(), index), getYielded(branch.getElseRegion(), index)};
  auto loop = dyn_cast<WhileOp>(op);
  if (!loop)
    return {};
  if (argument && argument.getParentRegion() == &loop.getBefore())
    return {loop.getInputs()[index], getYielded(loop.getAfter(), index)};
  return {getYielded(loop.getBefore(), index + 1)};
}

/// Whether `op`, or what holds it, stands after `earlier` or what holds that.
static bool follows(Operation *op, Operation *earlier) {
  for (; !isa<FuncOp>(earlier); earlier = earlier->getParentOp())
    if (Operation *sibling = earlier->getBlock()->findAncestorOpInBlock(*op))
      return earlier->isBeforeInBlock(sibling);
  return false;
}

static bool existsBefore(Value value, NodeOp update) {
  Operation *producer = value.getDefiningOp();
  return producer != update && (!producer || !follows(producer, update));
}

/// The values from before the update that are its buffer, or with `crossesRegions` that may be.
static llvm::SetVector<Value> findAliases(NodeOp update, bool crossesRegions) {
  llvm::SetVector<Value> aliases;
  auto add = [&](Value value) {
    if (value && existsBefore(value, update))
      aliases.insert(value);
  };
  add(update.getInputs().front());
  for (size_t next = 0; next < aliases.size();) {
    Value alias = aliases[next++];
    add(findShown(alias));
    for (Value source : crossesRegions ? findHandedOn(alias) : SmallVector<Value>())
      add(source);
    for (Operation *user : alias.getUsers())
      for (Value output : isa<NodeOp>(user) ? cast<NodeOp>(user).getOutputs() : ValueRange())
        if (findShown(output) == alias)
          add(output);
  }
  return aliases;
}

static bool asksOnlyForShape(Operation *op) {
  auto node = dyn_cast<NodeOp>(op);
  return node && has(node, Trait::IgnoresValues);
}

/// The update's result, in the shape of `alias`.
static Value showAs(NodeOp update, Value alias) {
  Value result = update.getResult(0);
  if (skipIdentities(alias) == skipIdentities(update.getInputs().front()))
    return result;
  OpBuilder builder(update->getNextNode());
  NamedAttribute element("T", TypeAttr::get(getElement(alias)));
  TypeAttr index = TypeAttr::get(builder.getI64Type());
  NodeOp shape = createNode(builder, update.getLoc(), "Shape", update.getName(), alias, {},
                            UnrankedTensorType::get(index.getValue()), {element, {"out_type", index}});
  return createNode(builder, update.getLoc(), "Reshape", update.getName(), {result, shape.getResult(0)}, {},
                    result.getType(), {element, {"Tshape", index}})
      .getResult(0);
}

static void redirectLaterReaders(NodeOp update) {
  for (Value alias : findAliases(update, /*crossesRegions=*/false)) {
    SmallVector<OpOperand *> later;
    for (OpOperand &use : alias.getUses())
      if (update->getParentRegion()->isAncestor(use.getOwner()->getParentRegion()) &&
          follows(use.getOwner(), update) && !asksOnlyForShape(use.getOwner()))
        later.push_back(&use);
    Value updated = later.empty() ? Value() : showAs(update, alias);
    for (OpOperand *use : later)
      use->set(updated);
  }
}

/// What is left cannot be reached by the update's result.
static LogicalResult checkNothingElseSeesIt(NodeOp update) {
  auto refuse = [&](const Twine &problem) {
    return emitNodeError(update) << "it overwrites " << problem
                                 << ", which is not supported; give it a copy, or use its result";
  };
  auto loop = update->getParentOfType<WhileOp>();
  for (Value alias : findAliases(update, /*crossesRegions=*/false))
    if (loop && !loop->isAncestor(alias.getParentBlock()->getParentOp()))
      return refuse("the same tensor from outside its loop in each iteration");
  for (Value alias : findAliases(update, /*crossesRegions=*/true)) {
    if (auto source = alias.getDefiningOp<NodeOp>();
        source && (isVariable(source) || source.getOp() == "ReadVariableOp"))
      return refuse("the buffer of a variable");
    for (Operation *user : alias.getUsers())
      if (follows(user, update) && !asksOnlyForShape(user))
        return refuse("a tensor that is read later, beyond a branch or a loop");
  }
  return success();
}

namespace {
struct ShareBuffersPass : impl::ShareBuffersPassBase<ShareBuffersPass> {
  void runOnOperation() override {
    SmallVector<NodeOp> updates;
    getOperation().walk([&](NodeOp node) {
      if (updatesInPlace(node))
        updates.push_back(node);
    });
    for (NodeOp update : updates) {
      redirectLaterReaders(update);
      if (failed(checkNothingElseSeesIt(update)))
        return signalPassFailure();
    }
  }
};
} // namespace

} // namespace sluice
