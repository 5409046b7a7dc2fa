#include "compiler/graph/prune/FeedShapes.h"

#include "compiler/graph/Effects.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace sluice::graph {

using Rank = std::optional<int64_t>;

/// How many producers the search for a rank looks at.
static constexpr int kSearchBudget = 256;

/// Whether output 0 has the rank of the data input, whatever the other inputs are.
static bool keepsRank(NodeOp node) {
  bool isUnary = node.getInputs().size() == 1 && (isIdentity(node) || has(node, Trait::Elementwise));
  return !node.getOutputs().empty() && (isUnary || has(node, Trait::KeepsRank));
}

static bool broadcasts(NodeOp node) {
  return has(node, Trait::Elementwise) && node.getInputs().size() > 1 && node.getOutputs().size() == 1;
}

/// The length of the vector that an op takes a shape or a permutation from.
static Rank getLength(Value vector) {
  if (!vector)
    return std::nullopt;
  if (ElementsAttr value = getConstantValue(vector))
    return value.getNumElements();
  auto pack = vector.getDefiningOp<NodeOp>();
  return pack && pack.getOp() == "Pack" ? Rank(pack.getInputs().size()) : std::nullopt;
}

static bool isHyperparameter(NodeOp node, unsigned input, SignatureTable &signatures) {
  const Signature *signature = has(node, Trait::Optimizer) ? signatures.find(node.getOp()) : nullptr;
  return signature && input < signature->inputs.size() &&
         llvm::is_contained({"alpha", "beta1", "beta2", "epsilon", "l1", "l2", "lr", "momentum", "rho"},
                            signature->inputs[input].name);
}

/// The rank that an op demands of one of its inputs.
static Rank getDemandedRank(NodeOp node, unsigned input, SignatureTable &signatures) {
  if (isHyperparameter(node, input, signatures))
    return 0;
  const OpTraits &traits = getTraits(node);
  if (input == 0 && traits.shapeInput && keepsRank(node))
    return getLength(findInput(node, traits.shapeInput));
  return input < traits.inputRanks.size() ? Rank(traits.inputRanks[input]) : std::nullopt;
}

static Rank getRank(TensorType type) { return type && type.hasRank() ? Rank(type.getRank()) : std::nullopt; }

static Rank getRecordedRank(NodeOp node, unsigned port) {
  for (StringRef name : {"_output_shapes", "output_shapes"})
    if (auto shapes = node.getSettings().getAs<ArrayAttr>(name); shapes && port < shapes.size())
      if (auto shape = dyn_cast<TypeAttr>(shapes[port]))
        if (Rank rank = getRank(dyn_cast<TensorType>(shape.getValue())))
          return rank;
  if (ElementsAttr value = getConstantValue(node.getOutputs()[port]))
    return value.getShapedType().getRank();
  return getRank(getShapeSetting(node, "shape"));
}

static Rank inferFromProducer(Value value, int &budget) {
  auto node = value.getDefiningOp<NodeOp>();
  if (!node || --budget < 0)
    return std::nullopt;
  unsigned port = cast<OpResult>(value).getResultNumber();
  if (Rank rank = getRecordedRank(node, port))
    return rank;
  const OpTraits &traits = getTraits(node);
  if (port != 0 && !traits.has(Trait::Splits))
    return std::nullopt;
  if (Rank rank = traits.outputRank ? Rank(traits.outputRank) : getLength(findInput(node, traits.shapeInput)))
    return rank;
  if (broadcasts(node)) {
    Rank highest = 0;
    for (Value input : node.getInputs()) {
      Rank rank = inferFromProducer(input, budget);
      if (!rank)
        return std::nullopt;
      highest = std::max(highest, rank);
    }
    return highest;
  }
  Value data = findInput(node, traits.dataInput);
  bool addsAxis = traits.has(Trait::AddsAxis);
  if (!data || (!addsAxis && !traits.has(Trait::Splits) && !keepsRank(node)))
    return std::nullopt;
  Rank rank = inferFromProducer(data, budget);
  return rank && addsAxis ? *rank + 1 : rank;
}

namespace {
struct ConsumerEvidence {
  Rank rank;
  /// The feed is only ever broadcast against other tensors.
  bool onlyBroadcasts = true;
};
} // namespace

static bool isScalarConstant(Value value) {
  ElementsAttr constant = getConstantValue(value);
  return constant && constant.getShapedType().getRank() == 0;
}

/// The outputs that have the rank of the input at `position`, whatever the other inputs are.
static ValueRange getOutputsOfSameRank(NodeOp node, unsigned position) {
  if (isOp(node, "Switch"))
    return position == 0 ? node.getOutputs() : ValueRange();
  bool forwards =
      isOp(node, "Enter") || isOp(node, "Exit") || isOp(node, "NextIteration") || isOp(node, "Merge");
  return !node.getOutputs().empty() &&
                 (forwards || (keepsRank(node) && std::cmp_equal(position, getTraits(node).dataInput)))
             ? ValueRange(node.getOutputs().take_front())
             : ValueRange();
}

/// Broadcasting never lowers a rank, so all that goes into a scalar, such as a loop's condition, is one too.
static bool mustBeScalar(Value feed, SignatureTable &signatures) {
  llvm::SetVector<Value> noLowerRank;
  noLowerRank.insert(feed);
  for (size_t next = 0; next < noLowerRank.size(); ++next) {
    for (OpOperand &use : Value(noLowerRank[next]).getUses()) {
      auto node = dyn_cast<NodeOp>(use.getOwner());
      if (node && getDemandedRank(node, use.getOperandNumber(), signatures) == 0)
        return true;
      if (node)
        noLowerRank.insert_range(broadcasts(node) ? node.getOutputs()
                                                  : getOutputsOfSameRank(node, use.getOperandNumber()));
    }
  }
  return false;
}

/// The gradient of a broadcast asks for the shapes of its operands.
static bool undoesBroadcast(NodeOp node) {
  return node.getOp() == "Shape" && llvm::any_of(node->getUsers(), [](Operation *user) {
           return isa<NodeOp>(user) && cast<NodeOp>(user).getOp() == "BroadcastGradientArgs";
         });
}

/// Follows the values that have the feed's rank, looking for an op that fixes it.
static ConsumerEvidence inferFromConsumers(Value feed, SignatureTable &signatures) {
  ConsumerEvidence evidence;
  llvm::SetVector<Value> sameRank;
  sameRank.insert(feed);
  for (size_t next = 0; next < sameRank.size(); ++next) {
    for (OpOperand &use : Value(sameRank[next]).getUses()) {
      auto node = dyn_cast<NodeOp>(use.getOwner());
      unsigned position = use.getOperandNumber();
      if (!node) {
        // A result that is computed from the feed alone must not silently become a scalar too.
        evidence.onlyBroadcasts = false;
        continue;
      }
      if (Rank rank = getDemandedRank(node, position, signatures))
        return {rank};
      bool meetsScalar = broadcasts(node) && llvm::all_of(node.getInputs(), [&](Value input) {
                           return input == use.get() || isScalarConstant(input);
                         });
      ValueRange outputs = meetsScalar ? node.getOutputs() : getOutputsOfSameRank(node, position);
      sameRank.insert_range(outputs);
      evidence.onlyBroadcasts &= !outputs.empty() || broadcasts(node) || undoesBroadcast(node);
    }
  }
  return evidence;
}

/// Such a feed is a rate or a factor, and a model that had to expect any shape for it would be slower.
static bool reachesCostlyWork(Value feed) {
  llvm::SetVector<Operation *> reached(llvm::from_range, feed.getUsers());
  for (size_t next = 0; next < reached.size(); ++next) {
    auto node = dyn_cast<NodeOp>(reached[next]);
    if (node && (has(node, Trait::Heavy) || has(node, Trait::Assigns) || has(node, Trait::Optimizer)))
      return true;
    reached.insert_range(reached[next]->getUsers());
  }
  return false;
}

TensorType mergeShapes(TensorType a, TensorType b) {
  if (!b.hasRank())
    return a;
  if (!a.hasRank())
    return a.clone(b.getShape());
  if (a.getRank() != b.getRank())
    return nullptr;
  SmallVector<int64_t> sizes;
  for (auto [first, second] : llvm::zip_equal(a.getShape(), b.getShape())) {
    if (first != second && !ShapedType::isDynamic(first) && !ShapedType::isDynamic(second))
      return nullptr;
    sizes.push_back(ShapedType::isDynamic(first) ? second : first);
  }
  return a.clone(sizes);
}

/// An op without a signature leaves the type to its consumers, most of which call it `T`.
static Type inferElement(Value argument) {
  if (!isa<UnknownType>(getElement(argument)))
    return getElement(argument);
  for (OpOperand &use : argument.getUses())
    if (auto node = dyn_cast<NodeOp>(use.getOwner()); node && use.getOperandNumber() == 0)
      for (StringRef name : {"T", "SrcT"})
        if (auto type = node.getSettings().getAs<TypeAttr>(name); type && !isa<TensorType>(type.getValue()))
          return type.getValue();
  return getElement(argument);
}

TensorType inferFeedType(StringRef name, Value original, BlockArgument argument, TensorType requested,
                         SignatureTable &signatures) {
  auto producer = original.getDefiningOp<NodeOp>();
  TensorType shape = requested;
  // Only a placeholder's sizes bind the caller. Those of an inner tensor just tell how the graph was once
  // fed.
  if (TensorType declared = getShapeSetting(producer, "shape"); declared && expectsFeed(producer)) {
    shape = mergeShapes(declared, requested);
    if (!shape) {
      emitNodeError(producer) << "its shape is " << describeShape(declared.getShape()) << ", so the input '"
                              << name << "' cannot have the shape " << describeShape(requested.getShape());
      return nullptr;
    }
  }
  Type element = inferElement(argument);
  if (shape.hasRank())
    return RankedTensorType::get(shape.getShape(), element);

  int budget = kSearchBudget;
  ConsumerEvidence consumers = inferFromConsumers(argument, signatures);
  Rank rank = inferFromProducer(original, budget);
  if (!rank)
    rank = consumers.rank;
  if (!rank && mustBeScalar(argument, signatures))
    rank = 0;
  if (!rank && consumers.onlyBroadcasts && !reachesCostlyWork(argument)) {
    markOpenInput(cast<FuncOp>(argument.getOwner()->getParentOp()), name);
  } else if (!rank && consumers.onlyBroadcasts) {
    emitRemark(producer.getLoc()) << "the input '" << name
                                  << "' has no shape in the file and is taken as a scalar; "
                                  << "--feed '" << name << "=?x?' would make it a matrix";
    rank = 0;
  }
  if (rank)
    return RankedTensorType::get(SmallVector<int64_t>(*rank, ShapedType::kDynamic), element);
  return UnrankedTensorType::get(element);
}

} // namespace sluice::graph
