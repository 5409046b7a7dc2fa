#include "compiler/driver/Roles.h"

#include "compiler/graph/Effects.h"
#include "compiler/graph/NodeOrder.h"
#include "compiler/graph/TensorLookup.h"
#include "compiler/lower/OpList.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace sluice {

using graph::NodeOp;

static constexpr size_t kMostOutputs = 16;
static constexpr size_t kMostTrainingSteps = 4;

bool isPortType(Value tensor) {
  return !isa<graph::ResourceType, graph::VariantType>(graph::getElement(tensor));
}

static DenseSet<Operation *> findDownstream(ArrayRef<NodeOp> roots, function_ref<bool(OpOperand &)> follows) {
  DenseSet<Operation *> found(roots.begin(), roots.end());
  for (SmallVector<Operation *> pending(roots.begin(), roots.end()); !pending.empty();)
    for (OpOperand &use : pending.pop_back_val()->getUses())
      if (isa<NodeOp>(use.getOwner()) && follows(use) && found.insert(use.getOwner()).second)
        pending.push_back(use.getOwner());
  return found;
}

DenseSet<Operation *> findInfluenced(ArrayRef<NodeOp> roots) {
  return findDownstream(roots, [](OpOperand &use) {
    return !isa<graph::ControlType>(use.get().getType()) &&
           !llvm::is_contained({"OnesLike", "Rank", "Shape", "ShapeN", "Size", "ZerosLike"},
                               cast<NodeOp>(use.getOwner()).getOp());
  });
}

/// An outermost `Exit` is not counted, since it can be fetched.
static DenseSet<Operation *> findNodesInLoops(ArrayRef<NodeOp> enters) {
  DenseSet<Operation *> inside;
  SmallVector<std::pair<NodeOp, int>> pending;
  DenseSet<Operation *> belowEnter = findDownstream(
      enters, [](OpOperand &use) { return !graph::isOp(cast<NodeOp>(use.getOwner()), "Exit"); });
  for (NodeOp enter : enters)
    if (llvm::none_of(enter->getOperands(),
                      [&](Value in) { return belowEnter.contains(in.getDefiningOp()); }))
      pending.emplace_back(enter, 1);
  while (!pending.empty()) {
    auto [node, depth] = pending.pop_back_val();
    depth -= graph::isOp(node, "Exit") ? 1 : 0;
    if (depth == 0 || !inside.insert(node).second)
      continue;
    for (Operation *user : node->getUsers())
      if (auto next = dyn_cast<NodeOp>(user))
        pending.emplace_back(next, depth + (graph::isOp(next, "Enter") ? 1 : 0));
  }
  return inside;
}

/// The nodes that may be dead: a `Switch` is above them, and no `Merge` lies between.
static DenseSet<Operation *> findNodesInBranches(ArrayRef<NodeOp> switches) {
  return findDownstream(switches,
                        [](OpOperand &use) { return !graph::isOp(cast<NodeOp>(use.getOwner()), "Merge"); });
}

/// What follows the scope that TensorFlow puts gradients in. Empty outside it.
static StringRef getNameInGradients(NodeOp node) {
  for (StringRef rest = node.getName(); rest.contains('/');) {
    StringRef scope = rest.split('/').first.rtrim("0123456789");
    rest = rest.split('/').second;
    if (llvm::is_contained({"gradients", "gradients_", "gradient_tape"}, scope))
      return rest;
  }
  return "";
}

static bool startsHousekeeping(NodeOp node) {
  StringRef op = node.getOp();
  return op.starts_with("Save") || op.starts_with("Restore") || op.contains("Summary") ||
         op == "ShardedFilename" || node.getName() == "saver_filename";
}

/// Freezing turns variables into constants.
static bool holdsWeights(NodeOp node) {
  ElementsAttr value = node.getOutputs().empty() ? nullptr : graph::getConstantValue(node.getResult(0));
  return graph::isVariable(node) ||
         (value && isa<FloatType>(value.getElementType()) && value.getShapedType().getRank() > 1);
}

static bool writesState(NodeOp node, graph::SignatureTable &signatures) {
  return !node.getInputs().empty() && !node.getOp().ends_with("PartitionedCall") &&
         graph::writesInput(node, 0, signatures);
}

SmallVector<NodeOp> Roles::select(function_ref<bool(NodeOp)> test) const {
  return llvm::filter_to_vector<6>(graph::FuncOp(graph).getOps<NodeOp>(), test);
}

bool Roles::isSource(NodeOp node) const {
  StringRef op = node.getOp();
  return !isInLoop(node) && (graph::isPlaceholder(node) || op.starts_with("IteratorGetNext") ||
                             op.starts_with("QueueDequeue") || !isSupported(node));
}

Roles::Roles(const ImportedModel &model)
    : graph(cast<graph::FuncOp>(SymbolTable::lookupSymbolIn(*model.module, graph::kMainGraph))) {
  for (const lower::ListedOp &op : lower::listOps())
    supported.insert(op.name);
  supported.insert("_Extern");
  for (graph::FuncOp function : model.module.get().getOps<graph::FuncOp>())
    supported.insert(function.getName());

  inLoops = findNodesInLoops(select([](NodeOp node) { return graph::isOp(node, "Enter"); }));
  housekeeping = findDownstream(select(startsHousekeeping), [](OpOperand &) { return true; });
  SmallVector<NodeOp> sourceNodes =
      select([&](NodeOp node) { return isSource(node) && !isHousekeeping(node); });
  for (NodeOp node : sourceNodes)
    sources.insert_range(llvm::make_filter_range(node.getOutputs(), isPortType));
  fed = findInfluenced(sourceNodes);
  weighted = findInfluenced(select(holdsWeights));
  gradients = findInfluenced(select([](NodeOp node) { return !getNameInGradients(node).empty(); }));
  findTrainingSteps(model);
  findOutputs(sortFeeds());
}

SmallVector<Value> Roles::findFeeds(ValueRange roots) const {
  DenseSet<Value> used(roots.begin(), roots.end());
  for (Operation *node : graph::findNeeded(roots, sources))
    used.insert_range(node->getOperands());
  SmallVector<Value> feeds;
  for (NodeOp node : graph::FuncOp(graph).getOps<NodeOp>())
    for (Value output : node.getOutputs())
      if (sources.contains(output) && (used.contains(output) || used.contains(node.getDone())))
        feeds.push_back(output);
  return feeds;
}

/// Gradients are built backwards, so the first of them is that of the loss: `gradients/LOSS_grad/...`.
static Value findDifferentiated(NodeOp step, graph::FuncOp graph, const graph::TensorLookup &lookup) {
  DenseSet<Operation *> needed = graph::findNeeded(step.getDone());
  for (NodeOp node : graph.getOps<NodeOp>()) {
    auto [name, rest] = getNameInGradients(node).split("_grad/");
    if (NodeOp loss = lookup.lookup(name); loss && !rest.empty() && needed.contains(node))
      return loss.getOutputs().empty() ? Value() : loss.getResult(0);
  }
  return nullptr;
}

void Roles::findTrainingSteps(const ImportedModel &model) {
  graph::TensorLookup lookup(graph);
  SmallVector<NodeOp> steps;
  for (StringRef name : model.trainOps)
    if (NodeOp node = lookup.lookup(graph::parseTensorName(name).node))
      steps.push_back(node);
  if (steps.empty()) {
    graph::SignatureTable signatures(graph.getContext());
    Nodes afterUpdates = findDownstream(select([&](NodeOp node) {
                                          return writesState(node, signatures) &&
                                                 (graph::isOptimizer(node) || gradients.contains(node));
                                        }),
                                        [](OpOperand &) { return true; });
    steps = select([&](NodeOp node) { return afterUpdates.contains(node) && node->use_empty(); });
  }
  SmallVector<Value> marked;
  for (StringRef name : model.losses)
    if (auto [node, port] = graph::parseTensorName(name); NodeOp loss = lookup.lookup(node))
      if (port < loss.getOutputs().size() && !isInLoop(loss))
        marked.push_back(loss.getResult(port));

  for (NodeOp node : ArrayRef(steps).take_front(kMostTrainingSteps)) {
    // A loss that needs more feeds belongs to another step.
    size_t feedCount = findFeeds(node.getDone()).size();
    TrainingStep &step = trainingSteps.emplace_back(node);
    for (Value loss : ArrayRef(marked).take_front(kMostOutputs))
      if (findFeeds(ArrayRef<Value>{node.getDone(), loss}).size() == feedCount)
        step.losses.push_back(loss);
    if (Value loss = findDifferentiated(node, graph, lookup); loss && !llvm::is_contained(step.losses, loss))
      step.losses.push_back(loss);
  }
}

/// Examples go into a layer, where they meet weights, and labels never do. A setting goes into a layer only
/// after it has met the result of another.
Roles::Nodes Roles::sortFeeds() {
  auto isOnlyWeights = [&](Value input) {
    return weighted.contains(input.getDefiningOp()) && !fed.contains(input.getDefiningOp());
  };
  SmallVector<Value> layers;
  SmallVector<Value> examples;
  for (NodeOp node : graph.getOps<NodeOp>()) {
    // A sum may add a penalty on the weights to the loss.
    if (!fed.contains(node) || gradients.contains(node) || isHousekeeping(node) || graph::isOptimizer(node) ||
        node.getOp().starts_with("Add") || llvm::none_of(node.getInputs(), isOnlyWeights))
      continue;
    layers.push_back(node.getDone());
    for (Value input : node.getInputs())
      if (fed.contains(input.getDefiningOp()) && !weighted.contains(input.getDefiningOp()))
        examples.push_back(input);
  }
  data.insert_range(findFeeds(examples));
  if (trainingSteps.empty() || layers.empty())
    return {};

  SmallVector<Value> labels = findFeeds(
      llvm::map_to_vector(trainingSteps, [](TrainingStep step) -> Value { return step.node.getDone(); }));
  DenseSet<Value> inputs(llvm::from_range, findFeeds(layers));
  llvm::erase_if(labels, [&](Value feed) { return inputs.contains(feed); });
  // A language model cuts its labels from its input.
  SmallVector<NodeOp> takers = select([](NodeOp node) { return node.getOp().contains("CrossEntropy"); });
  for (Value label : labels) {
    for (Operation *user : label.getUsers()) {
      takers.push_back(cast<NodeOp>(user));
      // A learning rate goes straight to the optimiser.
      if (!gradients.contains(user) && !isHousekeeping(takers.back()))
        data.insert(label);
    }
  }
  return findInfluenced(takers);
}

/// Steps back over the ops with which a loss starts to take a prediction apart.
static NodeOp findPrediction(NodeOp node) {
  static constexpr StringLiteral kPreparations[] = {"Cast",    "ClipByValue", "Log",     "Maximum",
                                                    "Minimum", "Neg",         "Reshape", "Squeeze"};
  for (int steps = 0; steps < std::ssize(kPreparations); ++steps) {
    if (node.getInputs().empty() || !llvm::is_contained(kPreparations, node.getOp()))
      break;
    node = node.getInputs().front().getDefiningOp<NodeOp>();
  }
  return node;
}

static bool isBareRead(NodeOp node) {
  return (graph::isIdentity(node) || node.getOp() == "ReadVariableOp" || graph::asksIfInitialized(node)) &&
         graph::isVariable(node.getInputs().front().getDefiningOp<NodeOp>());
}

/// The last nodes that need no labels. Of those it prefers the ones that depend on a feed, then on weights,
/// then the ones that nothing uses.
void Roles::findOutputs(const Nodes &labelled) {
  graph::SignatureTable signatures(graph.getContext());
  // In a graph that trains, what goes into or comes out of an assignment only keeps statistics.
  Nodes statistics;
  if (!trainingSteps.empty())
    statistics = findInfluenced(select([](NodeOp node) { return node.getOp().starts_with("Assign"); }));
  auto isStored = [&](NodeOp node) {
    return llvm::any_of(node.getOutputs().getUsers(),
                        [&](Operation *user) { return statistics.contains(user); });
  };
  Nodes inBranches = findNodesInBranches(
      select([&](NodeOp node) { return graph::isOp(node, "Switch") && !isInLoop(node); }));
  auto computes = [&](Operation *op) {
    auto node = cast<NodeOp>(op);
    return !node.getInputs().empty() && !isBareRead(node) && !node.getOutputs().empty() && !isSource(node) &&
           !labelled.contains(node) && !gradients.contains(node) && !isHousekeeping(node) &&
           !writesState(node, signatures) && !statistics.contains(node);
  };
  auto getRank = [&](NodeOp node) {
    bool isUnused = node->use_empty() && !graph::isOp(node, "Exit");
    return std::tuple(fed.contains(node), weighted.contains(node), isUnused);
  };
  SmallVector<NodeOp> last = select([&](NodeOp node) {
    return computes(node) && !isInLoop(node) && !inBranches.contains(node) && !isStored(node) &&
           isPortType(node.getResult(0)) && llvm::none_of(node.getOutputs().getUsers(), [&](Operation *user) {
             return computes(user) && fed.contains(user) == fed.contains(node);
           });
  });
  if (last.empty())
    return;
  auto best = std::ranges::max(llvm::map_to_vector(last, getRank));
  llvm::erase_if(last, [&](NodeOp node) { return getRank(node) != best; });
  for (NodeOp node : ArrayRef(last).take_back(kMostOutputs)) {
    bool givesSeveral =
        node->use_empty() && !graph::isOp(node, "Merge") && !node.getOp().contains("BatchNorm");
    NodeOp prediction = node->use_empty() ? node : findPrediction(node);
    for (Value output : prediction.getOutputs().take_front(givesSeveral ? kMostOutputs : 1))
      if (isPortType(output) && !llvm::is_contained(outputs, output))
        outputs.push_back(output);
  }
}

} // namespace sluice
