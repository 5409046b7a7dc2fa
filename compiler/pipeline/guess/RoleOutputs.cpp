// The part of `Roles` that tells inputs from labels, and predictions from losses and statistics.
#include "compiler/graph/Effects.h"
#include "compiler/graph/NodeOrder.h"
#include "compiler/pipeline/guess/Roles.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace sluice {

using graph::NodeOp;
using graph::Trait;

static bool isOneOf(NodeOp node, std::initializer_list<StringRef> ops) {
  return node && llvm::is_contained(ops, node.getOp());
}

static bool reduces(NodeOp node) { return isOneOf(node, {"L2Loss", "Mean", "Sum"}); }

static Value getDone(NodeOp node) { return node.getDone(); }

static auto getDataUsers(NodeOp node) {
  return llvm::map_range(llvm::make_filter_range(node.getOutputs().getUsers(), llvm::IsaPred<NodeOp>),
                         llvm::CastTo<NodeOp>);
}

/// Whether its author has named it. TensorFlow's own names are like `scope/ArgMax_2`.
static bool hasOwnName(NodeOp node) {
  StringRef name = node.getName().substr(node.getName().rfind('/') + 1).rtrim("0123456789");
  return !node.getOp().equals_insensitive(llvm::join(llvm::split(name, '_'), ""));
}

/// Adds the nodes, and those whose results go only into such nodes or `ignored` ones. The end of a layer may
/// be an output all the same.
void Roles::addBookkeeping(SmallVector<NodeOp> pending, const Nodes &ignored) {
  // A subtraction from a variable updates a moving average.
  auto endsLayer = [&](NodeOp node) {
    return isOneOf(node, {"BiasAdd", "Conv2D", "MatMul", "Relu", "Sigmoid", "Softmax", "Tanh"}) ||
           (takesWeights(node) && node.getOp() != "Sub");
  };
  auto isAside = [&](NodeOp user) { return bookkeeping.contains(user) || ignored.contains(user); };
  bookkeeping.insert_range(pending);
  while (!pending.empty())
    for (Value input : pending.pop_back_val().getInputs())
      if (auto node = input.getDefiningOp<NodeOp>(); !isSource(node) && !endsLayer(node) &&
                                                     llvm::all_of(getDataUsers(node), isAside) &&
                                                     bookkeeping.insert(node).second)
        pending.push_back(node);
}

/// Whether a fed value meets weights there.
bool Roles::takesWeights(NodeOp node) const {
  return fed.contains(node) && llvm::any_of(node.getInputs(), [&](Value input) {
           return weighted.contains(input.getDefiningOp()) && !fed.contains(input.getDefiningOp());
         });
}

/// The losses that need no labels, and such terms of the others: sums, perhaps scaled, that are added to
/// them.
SmallVector<NodeOp> Roles::findUnlabelledLosses() const {
  auto isLoss = [&](Value value) {
    return labelled.contains(value.getDefiningOp()) && weighted.contains(value.getDefiningOp());
  };
  auto isSummed = [](NodeOp node) {
    return reduces(node) || (isOneOf(node, {"Mul", "Neg"}) && llvm::any_of(node.getInputs(), [](Value input) {
                               return reduces(input.getDefiningOp<NodeOp>());
                             }));
  };
  SmallVector<NodeOp> losses = select([&](NodeOp node) {
    return !labelled.contains(node) && isSummed(node) && llvm::any_of(getDataUsers(node), [&](NodeOp user) {
      return (graph::isAddition(user) || user.getOp() == "Sub") && llvm::any_of(user.getInputs(), isLoss);
    });
  });
  for (const TrainingStep &step : trainingSteps)
    for (Value loss : step.losses)
      if (fed.contains(loss.getDefiningOp()) && !isLoss(loss))
        losses.push_back(loss.getDefiningOp<NodeOp>());
  return losses;
}

/// The nodes at which a feed, or what is computed from it, first meets the result of a layer.
SmallVector<NodeOp> Roles::findMeetings(Value feed, const Nodes &layered) const {
  SmallVector<NodeOp> meetings;
  llvm::SetVector<Value> pending;
  pending.insert(feed);
  for (size_t next = 0; next < pending.size(); ++next) {
    for (OpOperand &use : Value(pending[next]).getUses()) {
      auto user = dyn_cast<NodeOp>(use.getOwner());
      if (!user || !carriesValues(use) || gradients.contains(user) || bookkeeping.contains(user))
        continue;
      if (layered.contains(user))
        meetings.push_back(user);
      else
        pending.insert_range(user.getOutputs());
    }
  }
  return meetings;
}

/// As a loss or a metric does.
static bool compares(NodeOp node) {
  auto isLogarithm = [](Value input) {
    return isOneOf(input.getDefiningOp<NodeOp>(), {"Log", "LogSoftmax"});
  };
  return has(node, Trait::CrossEntropy) ||
         isOneOf(node, {"CTCLoss", "Equal", "InTopK", "InTopKV2", "NotEqual", "SquaredDifference", "Sub"}) ||
         (node.getOp() == "Mul" && llvm::any_of(node.getInputs(), isLogarithm));
}

/// A feed that goes into no layer may still be an input, which is added to a layer's result. Where nothing
/// trains, it takes more to be a label: a comparison, whose results are then summed up.
bool Roles::isLabel(Value feed, const Nodes &layered) const {
  SmallVector<NodeOp> meetings = findMeetings(feed, layered);
  auto joins = [](NodeOp node) { return graph::isAddition(node) || isOneOf(node, {"Concat", "ConcatV2"}); };
  if (!trainingSteps.empty())
    return meetings.empty() || !llvm::all_of(meetings, joins);
  llvm::erase_if(meetings, std::not_fn(compares));
  return llvm::any_of(findInfluenced(meetings), [](Operation *op) { return reduces(cast<NodeOp>(op)); });
}

/// Examples go into a layer, where they meet weights, and labels never do. A setting goes into a layer only
/// after it has met the result of another.
void Roles::sortFeeds() {
  // A sum may add a penalty on the weights to the loss.
  layers = select([&](NodeOp node) {
    return takesWeights(node) && !graph::isAddition(node) && !gradients.contains(node) &&
           !bookkeeping.contains(node) && !has(node, Trait::Optimizer);
  });
  if (layers.empty())
    return;
  SmallVector<Value> examples;
  for (NodeOp layer : layers)
    for (Value input : layer.getInputs())
      if (fed.contains(input.getDefiningOp()) && !weighted.contains(input.getDefiningOp()))
        examples.push_back(input);
  data.insert_range(findFeeds(examples));

  SmallVector<NodeOp> steps = llvm::map_to_vector<6>(trainingSteps, std::mem_fn(&TrainingStep::node));
  Nodes layered = findInfluenced(layers);
  SmallVector<NodeOp> ends =
      steps.empty() ? select([&](NodeOp node) { return layered.contains(node); }) : steps;
  DenseSet<Value> inputs(llvm::from_range, findFeeds(llvm::map_to_vector(layers, getDone)));
  SmallVector<NodeOp> takers;
  for (Value feed : findFeeds(llvm::map_to_vector(ends, getDone))) {
    bool isTaken = !inputs.contains(feed) && isLabel(feed, layered);
    for (Operation *user : feed.getUsers()) {
      if (isTaken)
        takers.push_back(cast<NodeOp>(user));
      // A learning rate goes straight to the optimiser.
      if (!inputs.contains(feed) && (isTaken || !steps.empty()) && !gradients.contains(user) &&
          !housekeeping.contains(user))
        data.insert(feed);
    }
  }
  if (!steps.empty())
    llvm::append_range(takers, findComparisonsWithInputs(layered));
  labelled = findInfluenced(takers);
}

/// A language model cuts its labels from its input, and an autoencoder's input is its label.
SmallVector<NodeOp> Roles::findComparisonsWithInputs(const Nodes &layered) const {
  Nodes beforeLayers = graph::findNeeded(llvm::map_to_vector(layers, getDone));
  auto isBareInput = [&](Value input) {
    return fed.contains(input.getDefiningOp()) && !layered.contains(input.getDefiningOp());
  };
  auto measures = [](NodeOp user) { return isOneOf(user, {"Abs", "L2Loss", "Pow", "Square"}); };
  return select([&](NodeOp node) {
    bool isError = node.getOp() == "SquaredDifference" ||
                   (node.getOp() == "Sub" && llvm::any_of(getDataUsers(node), measures));
    return has(node, Trait::CrossEntropy) ||
           (isError && layered.contains(node) && !beforeLayers.contains(node) &&
            llvm::any_of(node.getInputs(), isBareInput));
  });
}

/// Steps back over the ops with which a loss or a metric starts to take a prediction apart.
NodeOp Roles::findPrediction(NodeOp node) const {
  // A loop may lead back to where it started.
  for (Nodes seen; seen.insert(node).second;) {
    auto varying = llvm::filter_to_vector(node.getInputs(),
                                          [&](Value input) { return fed.contains(input.getDefiningOp()); });
    bool hasScalar = llvm::any_of(node.getInputs(), [](Value input) {
      ElementsAttr value = graph::getConstantValue(input);
      return value && value.getShapedType().getRank() == 0;
    });
    bool prepares =
        isOneOf(node, {"Cast", "ClipByValue", "Log", "Maximum", "Minimum", "Neg", "Reshape", "Squeeze"}) ||
        node.getName().contains("logistic_loss") ||
        (!hasOwnName(node) && (node.getOp() == "ArgMax" || (hasScalar && node.getOp() == "Sub"))) ||
        (hasScalar && graph::isAddition(node) &&
         llvm::any_of(getDataUsers(node), [](NodeOp user) { return user.getOp() == "Log"; }));
    if (!prepares || varying.empty())
      break;
    node = varying.front().getDefiningOp<NodeOp>();
  }
  return node;
}

/// What the losses and metrics are taken of. A penalty on a hidden layer does not make that one.
SmallVector<NodeOp> Roles::findPredictions() const {
  llvm::SetVector<NodeOp> found;
  for (NodeOp node : select([&](NodeOp node) {
         return labelled.contains(node) && !gradients.contains(node) && !bookkeeping.contains(node);
       }))
    for (OpOperand &use : node->getOpOperands())
      if (auto source = use.get().getDefiningOp<NodeOp>();
          carriesValues(use) && fed.contains(source) && weighted.contains(source) &&
          !labelled.contains(source) && !bookkeeping.contains(source) && !isInLoop(source) &&
          found.size() < kMostOutputs)
        found.insert(findPrediction(source));
  Nodes needed = graph::findNeeded(llvm::map_to_vector(found, getDone));
  Nodes hidden = graph::findNeeded(llvm::map_to_vector(
      llvm::make_filter_range(layers, [&](NodeOp layer) { return needed.contains(layer); }), getDone));
  SmallVector<NodeOp> predictions;
  for (NodeOp node : found) {
    bool isLastLayer = llvm::none_of(getDataUsers(node), [&](NodeOp user) { return hidden.contains(user); });
    if (isLastLayer)
      predictions.push_back(node);
  }
  return predictions;
}

static bool isBareRead(NodeOp node) {
  return (graph::isIdentity(node) || node.getOp() == "ReadVariableOp" ||
          has(node, Trait::AsksIfInitialized)) &&
         graph::isVariable(node.getInputs().front().getDefiningOp<NodeOp>());
}

/// The nodes that need no labels, and after which nothing more is computed without them.
SmallVector<NodeOp> Roles::findLastNodes() const {
  graph::SignatureTable signatures(graph::FuncOp(graph).getContext());
  // In a graph that trains, what goes into or comes out of an assignment only keeps statistics.
  Nodes statistics;
  if (!trainingSteps.empty())
    statistics = findInfluenced(select([](NodeOp node) { return has(node, Trait::Assigns); }));
  auto isStored = [&](NodeOp node) {
    return llvm::any_of(getDataUsers(node), [&](NodeOp user) { return statistics.contains(user); });
  };
  Nodes inBranches = findNodesInBranches();
  auto computes = [&](NodeOp node) {
    return !node.getInputs().empty() && !isBareRead(node) && !node.getOutputs().empty() && !isSource(node) &&
           !labelled.contains(node) && !gradients.contains(node) && !bookkeeping.contains(node) &&
           !writesState(node, signatures) && !statistics.contains(node);
  };
  return select([&](NodeOp node) {
    return computes(node) && !isInLoop(node) && !inBranches.contains(node) && !isStored(node) &&
           isPortType(node.getResult(0)) && llvm::none_of(getDataUsers(node), [&](NodeOp user) {
             return computes(user) && fed.contains(user) == fed.contains(node);
           });
  });
}

/// A question about its shape is no use of a tensor.
static bool isUnused(NodeOp node) {
  return !graph::isOp(node, "Exit") && node.getDone().use_empty() &&
         llvm::none_of(node->getUses(), carriesValues);
}

/// Such as `num_detections`: a size that depends on the data, or that the author has singled out.
bool Roles::isCount(NodeOp node, const Nodes &selections) const {
  if (fed.contains(node) || !node->use_empty() || !hasOwnName(node))
    return false;
  return llvm::any_of(graph::findNeeded(node.getDone()), [&](Operation *above) {
    return fed.contains(above) && (graph::isIdentity(node) || selections.contains(above));
  });
}

void Roles::addOutputs(NodeOp node, SmallVectorImpl<Value> &list) const {
  bool givesSeveral = isUnused(node) && !graph::isOp(node, "Merge") && !has(node, Trait::BatchNorm);
  NodeOp prediction = isUnused(node) ? node : findPrediction(node);
  for (Value output : prediction.getOutputs().take_front(givesSeveral ? kMostOutputs : 1))
    if (isPortType(output) && !llvm::is_contained(outputs, output) && !llvm::is_contained(list, output))
      list.push_back(output);
}

/// Of the last nodes it prefers those that depend on a feed, then on weights, then on what the loss is taken
/// of, then those that nothing uses.
void Roles::findOutputs() {
  SmallVector<NodeOp> last = findLastNodes();
  SmallVector<NodeOp> predictions = findPredictions();
  Nodes predicted = findInfluenced(predictions);
  auto getRank = [&](NodeOp node) {
    return std::tuple(fed.contains(node), weighted.contains(node), predicted.contains(node), isUnused(node));
  };
  if (last.empty())
    return;
  auto best = std::ranges::max(llvm::map_to_vector(last, getRank));
  Nodes selections(llvm::from_range, select([](NodeOp node) { return has(node, Trait::Selects); }));
  auto chosen = llvm::filter_to_vector(
      last, [&](NodeOp node) { return getRank(node) == best || isCount(node, selections); });
  for (NodeOp node : ArrayRef(chosen).take_back(kMostOutputs))
    addOutputs(node, outputs);
  // A head of the network that no output follows is one itself.
  Nodes covered = graph::findNeeded(outputs);
  for (NodeOp node : predictions)
    if (!covered.contains(node) && !trainingSteps.empty() && outputs.size() < kMostOutputs)
      addOutputs(node, outputs);

  SmallVector<NodeOp> named = select([&](NodeOp node) {
    return isOneOf(node, {"Sigmoid", "Softmax", "Tanh"}) && hasOwnName(node) && fed.contains(node) &&
           !labelled.contains(node) && !isInLoop(node) && !trainingSteps.empty();
  });
  // What has been taken for a metric may be the very result, if nothing trains.
  llvm::erase_if(last, [&](NodeOp node) { return !fed.contains(node); });
  llvm::append_range(last, predictions);
  // A generator's result goes on into its critic.
  last.insert(last.begin(), named.begin(), named.end());
  if (trainingSteps.empty())
    llvm::append_range(last, select([&](NodeOp node) {
                         return labelled.contains(node) && isUnused(node) && !node.getOutputs().empty() &&
                                !bookkeeping.contains(node);
                       }));
  for (NodeOp node : ArrayRef(last).take_back(2 * kMostOutputs))
    addOutputs(node, candidates);
}

} // namespace sluice
