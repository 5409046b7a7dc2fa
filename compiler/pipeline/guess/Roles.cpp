#include "compiler/pipeline/guess/Roles.h"

#include "compiler/graph/Effects.h"
#include "compiler/graph/NodeOrder.h"
#include "compiler/graph/TensorLookup.h"
#include "compiler/lower/OpList.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace sluice {

using graph::NodeOp;
using graph::Trait;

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

bool carriesValues(OpOperand &use) {
  auto user = dyn_cast<NodeOp>(use.getOwner());
  return user && !isa<graph::ControlType>(use.get().getType()) && !has(user, Trait::IgnoresValues);
}

DenseSet<Operation *> findInfluenced(ArrayRef<NodeOp> roots) { return findDownstream(roots, carriesValues); }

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
Roles::Nodes Roles::findNodesInBranches() const {
  return findDownstream(select([&](NodeOp node) { return graph::isOp(node, "Switch") && !isInLoop(node); }),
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
  return has(node, Trait::Housekeeping) || node.getName() == "saver_filename";
}

/// Freezing turns variables into constants. A variable of integers counts steps.
static bool holdsWeights(NodeOp node) {
  ElementsAttr value = node.getOutputs().empty() ? nullptr : graph::getConstantValue(node.getResult(0));
  auto type = node.getSettings().getAs<TypeAttr>("dtype");
  bool isCounter = type && isa<IntegerType>(type.getValue());
  return (graph::isVariable(node) && !isCounter) ||
         (value && isa<FloatType>(value.getElementType()) && value.getShapedType().getRank() > 1);
}

bool writesState(NodeOp node, graph::SignatureTable &signatures) {
  return !node.getInputs().empty() && !has(node, Trait::Calls) && graph::writesInput(node, 0, signatures);
}

SmallVector<NodeOp> Roles::select(function_ref<bool(NodeOp)> test) const {
  return llvm::filter_to_vector<6>(graph::FuncOp(graph).getOps<NodeOp>(), test);
}

bool Roles::isSource(NodeOp node) const {
  return !isInLoop(node) && (graph::isPlaceholder(node) || has(node, Trait::Pulls) || !isSupported(node) ||
                             overrides.contains(node));
}

/// A placeholder whose default comes from a pipeline is there to be fed in the pipeline's place. So is one
/// with a constant array, if the graph has no other input.
Roles::Nodes Roles::findOverrides() const {
  SmallVector<NodeOp> plain = select([&](NodeOp node) { return isSource(node) && !isHousekeeping(node); });
  Nodes piped = findInfluenced(llvm::filter_to_vector(plain, std::not_fn(graph::isPlaceholder)));
  return Nodes(
      llvm::from_range, select([&](NodeOp node) {
        if (node.getOp() != "PlaceholderWithDefault" || node.getInputs().empty() || weighted.contains(node))
          return false;
        ElementsAttr value = graph::getConstantValue(node.getInputs().front());
        return piped.contains(node) || (plain.empty() && value && value.getShapedType().getRank() > 0);
      }));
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
  weighted = findInfluenced(select(holdsWeights));
  overrides = findOverrides();
  SmallVector<NodeOp> sourceNodes =
      select([&](NodeOp node) { return isSource(node) && !isHousekeeping(node); });
  for (NodeOp node : sourceNodes)
    sources.insert_range(llvm::make_filter_range(node.getOutputs(), isPortType));
  fed = findInfluenced(sourceNodes);
  gradients = findInfluenced(select([](NodeOp node) { return !getNameInGradients(node).empty(); }));
  findTrainingSteps(model);
  addBookkeeping(select([&](NodeOp node) {
    return isHousekeeping(node) || (!trainingSteps.empty() && has(node, Trait::Assigns));
  }));
  sortFeeds();
  addBookkeeping(findUnlabelledLosses(), gradients);
  findOutputs();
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
                                                 (has(node, Trait::Optimizer) || gradients.contains(node));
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

} // namespace sluice
