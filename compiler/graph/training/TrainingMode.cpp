#include "compiler/graph/training/TrainingMode.h"

#include "compiler/graph/Effects.h"
#include "compiler/graph/NodeOrder.h"
#include "compiler/graph/Variables.h"
#include "dialects/common/Warnings.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

static bool isNamedLikeStatistic(NodeOp node) {
  return node.getName().contains("moving_mean") || node.getName().contains("moving_variance");
}

/// A GraphDef does not list its updates, so they go by the names that TensorFlow's layers give.
static bool isNamedLikeUpdate(NodeOp node) {
  if (!has(node, Trait::Assigns) || node.getInputs().empty())
    return false;
  // The file's graph may have cycles, so this looks only one node back.
  auto target = node.getInputs().front().getDefiningOp<NodeOp>();
  return node.getName().contains("AssignMovingAvg") || node.getName().contains("AssignNewValue") ||
         (target && isNamedLikeStatistic(target));
}

static bool computesStatistic(NodeOp node) {
  return has(node, Trait::BatchNorm) || node.getOp() == "Mean" || node.getOp() == "Sum";
}

/// Whether the node passes the test, or is an `If` with a node in a branch that does. Layers choose their
/// mode so.
static bool isOrChooses(NodeOp node, bool (*test)(NodeOp), const SymbolTable &functions) {
  if (node.getOp() != "If" && node.getOp() != "StatelessIf")
    return test(node);
  return llvm::any_of(std::array{"then_branch", "else_branch"}, [&](StringRef side) {
    auto name = node.getSettings().getAs<FlatSymbolRefAttr>(side);
    auto branch = name ? functions.lookup<FuncOp>(name.getValue()) : nullptr;
    return branch && llvm::any_of(branch.getOps<NodeOp>(), test);
  });
}

/// Whether the nearest statistics that the node depends on are among those that `forward` computes. Another
/// tower of the same layers has updates of its own.
static bool averagesStatisticOf(NodeOp update, const DenseSet<Operation *> &forward,
                                const DenseSet<Value> &feeds, const SymbolTable &functions) {
  bool isShared = false;
  DenseSet<Operation *> seen;
  for (SmallVector<Value> pending(update->getOperands()); !pending.empty();) {
    Value value = pending.pop_back_val();
    auto node = value.getDefiningOp<NodeOp>();
    if (!node || feeds.contains(value) || !seen.insert(node).second || isOp(node, "Exit"))
      continue;
    // What is within a loop cannot be a target, and what follows an optimiser is a part of another step.
    if (isOp(node, "Enter") || has(node, Trait::Optimizer))
      return false;
    if (isOrChooses(node, computesStatistic, functions))
      isShared |= forward.contains(node);
    else
      llvm::append_range(pending, node->getOperands());
  }
  return isShared;
}

void addStatisticUpdates(const SymbolTable &functions, const TensorLookup &lookup, ArrayAttr listed,
                         Cut &cut) {
  DenseSet<Operation *> marked;
  for (Attribute name : listed ? listed.getValue() : ArrayRef<Attribute>())
    marked.insert(lookup.lookup(parseTensorName(cast<StringAttr>(name)).node));
  DenseSet<Value> feeds(cut.feeds.begin(), cut.feeds.end());
  DenseSet<Operation *> forward = findNeeded(cut.fetches, feeds);
  for (NodeOp node : functions.lookup<FuncOp>(kMainGraph).getOps<NodeOp>())
    if ((marked.contains(node) || isOrChooses(node, isNamedLikeUpdate, functions)) &&
        averagesStatisticOf(node, forward, feeds, functions))
      cut.targets.push_back(node.getDone());
}

static bool usesBatchStatistics(NodeOp node) {
  if (auto trains = has(node, Trait::BatchNorm) ? node.getSettings().getAs<BoolAttr>("is_training") : nullptr)
    return trains.getValue();
  NodeOp variable = has(node, Trait::Assigns) && !node.getInputs().empty()
                        ? findVariable(node.getInputs().front())
                        : nullptr;
  return isNamedLikeUpdate(node) || (variable && isNamedLikeStatistic(variable));
}

static bool isSwitchedOff(NodeOp node) {
  if (node.getOp() != "PlaceholderWithDefault" || !isIdentity(node) ||
      !getElement(node.getResult(0)).isInteger(1))
    return false;
  auto value = dyn_cast_or_null<DenseIntElementsAttr>(getConstantValue(skipIdentities(node.getResult(0))));
  return value && value.isSplat() && value.getSplatValue<APInt>().isZero();
}

void warnOfInferenceMode(FuncOp entry, Value loss) {
  DenseSet<Operation *> needed = findNeeded(loss);
  auto nodes =
      llvm::filter_to_vector(entry.getOps<NodeOp>(), [&](NodeOp node) { return needed.contains(node); });
  auto findFirst = [&](llvm::function_ref<bool(NodeOp)> test) {
    auto *found = llvm::find_if(nodes, test);
    return found == nodes.end() ? NodeOp() : *found;
  };
  bool updates = llvm::any_of(entry.getOps<NodeOp>(), usesBatchStatistics);
  bool draws = findFirst([](NodeOp node) { return has(node, Trait::Random); });
  auto say = [&](NodeOp node) {
    return warn(node.getLoc(), "inference-mode") << "entry '" << entry.getName() << "' trains a model that ";
  };
  if (NodeOp mode = updates || draws ? findFirst(isSwitchedOff) : nullptr)
    say(mode) << "leaves " << describeNode(mode) << " at its default of false; if that chooses the training "
              << "behaviour, add --bind '" << mode.getName() << "=true', or --feed it";

  NodeOp fixed =
      findFirst([](NodeOp node) { return has(node, Trait::BatchNorm) || isNamedLikeStatistic(node); });
  NodeOp dropout = findFirst([](NodeOp node) {
    return node.getOp() == "Identity" && node.getName().contains_insensitive("dropout");
  });
  if (fixed && !updates)
    say(fixed) << "was exported without its training behaviour: the batch normalisation at "
               << describeNode(fixed)
               << " keeps its statistics; to update them, export it with training=True";
  else if (dropout && !draws)
    say(dropout) << "was exported without its training behaviour: " << describeNode(dropout)
                 << " drops nothing; for dropout, export it with training=True";
}

} // namespace sluice::graph
