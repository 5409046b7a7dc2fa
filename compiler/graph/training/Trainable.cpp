#include "compiler/graph/training/Trainable.h"

#include "compiler/graph/Variables.h"
#include "compiler/graph/training/Gradients.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace sluice::graph {

namespace {
struct Pattern {
  StringRef text;
  llvm::GlobPattern glob;

  /// A pattern with wildcards passes over scalar constants and statistics, which are rarely meant.
  bool isExact() const { return text.find_first_of("*?[") == StringRef::npos; }
};
} // namespace

static FailureOr<SmallVector<Pattern, 1>> readPatterns(DictionaryAttr training, Location location) {
  SmallVector<Pattern, 1> patterns;
  for (Attribute item :
       training.contains("train") ? training.getAs<ArrayAttr>("train").getValue() : ArrayRef<Attribute>()) {
    StringRef text = cast<StringAttr>(item);
    llvm::Expected<llvm::GlobPattern> glob = llvm::GlobPattern::create(text);
    if (!glob)
      return emitError(location) << "--train '" << text << "': " << toString(glob.takeError());
    patterns.push_back({text, *glob});
  }
  return patterns;
}

/// A constant that waits for something lies in a branch or a loop.
static void thawConstant(NodeOp node, ArrayRef<Pattern> patterns, NodeBuilder &nodes, SymbolTable &symbols) {
  ElementsAttr value =
      node.getOp() == "Const" && node.getAfter().empty() ? getConstantValue(node.getResult(0)) : nullptr;
  if (!value || !isa<FloatType>(value.getElementType()) ||
      llvm::none_of(patterns, [&](const Pattern &pattern) {
        return (pattern.isExact() || value.getShapedType().getRank() > 0) &&
               (pattern.glob.match(node.getName()) || pattern.glob.match((node.getName() + ":0").str()));
      }))
    return;
  NodeOp model =
      nodes.addVariable(node.getName(), cast<RankedTensorType>(value.getType()), /*isResource=*/false);
  node.setOp(model.getOp());
  node.setSettingsAttr(model.getSettings());
  model.erase();
  VariableOp variable = declareVariable(node, symbols);
  variable.setValueAttr(value);
  variable.setKey(node.getName());
  variable->setAttr(kWasConstantAttribute, UnitAttr::get(node.getContext()));
}

LogicalResult prepareVariables(FuncOp graph, DictionaryAttr training, SymbolTable &symbols,
                               SignatureTable &signatures) {
  FailureOr<SmallVector<Pattern, 1>> patterns = readPatterns(training, graph.getLoc());
  if (failed(patterns) || !training.contains("optimizer"))
    return patterns;
  NodeBuilder nodes(graph, signatures);
  NodeOp step;
  for (NodeOp node : llvm::to_vector(graph.getOps<NodeOp>())) {
    thawConstant(node, *patterns, nodes, symbols);
    step = node.getName() == kStepName ? node : step;
  }
  // Freezing a graph leaves a constant where its step was.
  if (!step || !isVariable(step)) {
    auto type = RankedTensorType::get({}, nodes.builder.getI64Type());
    if (step)
      step.setName((kStepName + "/frozen").str());
    step = nodes.addVariable(kStepName, type, /*isResource=*/false);
    declareVariable(step, symbols).setKey(kStepName);
  }
  VariableOp declared = declareVariable(step, symbols);
  Type element = declared.getType().getElementType();
  if (!element.isIntOrFloat() || (declared.getType().hasRank() && declared.getType().getRank() > 0))
    return emitNodeError(step) << "--minimize counts its steps in it, so it must be a scalar number";
  if (!declared.getValue())
    declared.setValueAttr(makeFilled(RankedTensorType::get({}, element), 0));
  return success();
}

static bool isUntrainable(NodeOp node, VariableOp variable, DictionaryAttr training) {
  StringRef name = getVariableName(variable.getName());
  auto fixed = training.getAs<ArrayAttr>("fixed");
  bool isTemporary = isAnonymous(node) && !variable.getValue();
  return isTemporary || name.contains("moving_mean") || name.contains("moving_variance") ||
         name.starts_with(kOwnKeyPrefix) || (fixed && llvm::is_contained(fixed, node.getNameAttr()));
}

static bool gathersRows(NodeOp node) {
  if (!llvm::is_contained({"Gather", "GatherV2", "ResourceGather"}, node.getOp()) ||
      node.getInputs().size() < 2)
    return false;
  auto batchRank = node.getSettings().getAs<IntegerAttr>("batch_dims");
  if (batchRank && batchRank.getInt() != 0)
    return false;
  if (node.getInputs().size() == 2)
    return true;
  auto axis = dyn_cast_or_null<DenseIntElementsAttr>(getConstantValue(skipIdentities(node.getInputs()[2])));
  return axis && axis.isSplat() && axis.getSplatValue<APInt>().isZero();
}

/// Adds the gathers that read a variable. False if the loss also uses it in another way, or in a branch or a
/// loop.
static bool findGathers(NodeOp variable, const llvm::SetVector<Value> &sources,
                        const DenseSet<Operation *> &conditional, SmallVector<NodeOp> &gathers) {
  for (SmallVector<Value> pending = {variable.getResult(0)}; !pending.empty();) {
    for (OpOperand &use : pending.pop_back_val().getUses()) {
      auto user = dyn_cast<NodeOp>(use.getOwner());
      if (!user || llvm::none_of(user.getOutputs(), [&](Value output) { return sources.contains(output); }))
        continue;
      if (conditional.contains(user))
        return false;
      if (user.getOp() == "Identity" || user.getOp() == "ReadVariableOp")
        pending.push_back(user.getResult(0));
      else if (gathersRows(user) && use.getOperandNumber() == 0)
        gathers.push_back(user);
      else
        return false;
    }
  }
  return true;
}

static DenseSet<Operation *> findConditional(FuncOp entry) {
  DenseSet<Operation *> conditional;
  for (NodeOp node : entry.getOps<NodeOp>())
    if (isOp(node, "Switch") || isOp(node, "Enter") || llvm::any_of(node->getOperands(), [&](Value input) {
          return conditional.contains(input.getDefiningOp());
        }))
      conditional.insert(node);
  return conditional;
}

/// The first matrix of bytes that would be trained if it held floats, in a model that dequantises.
static NodeOp findQuantizedWeight(FuncOp entry, ArrayRef<Pattern> patterns, SymbolTable &symbols) {
  if (llvm::none_of(entry.getOps<NodeOp>(), [](NodeOp node) { return node.getOp() == "_Dequantize"; }))
    return nullptr;
  for (NodeOp node : entry.getOps<NodeOp>()) {
    if (!isVariable(node) && node.getOp() != "Const")
      continue;
    ElementsAttr value = isVariable(node) ? declareVariable(node, symbols).getValueAttr()
                                          : getConstantValue(node.getResult(0));
    auto names = [&](const Pattern &pattern) {
      return pattern.glob.match(node.getName()) ||
             (isVariable(node) && matches(pattern.glob, declareVariable(node, symbols)));
    };
    if (value && value.getElementType().isInteger(8) && value.getShapedType().getRank() > 1 &&
        (patterns.empty() || llvm::any_of(patterns, names)))
      return node;
  }
  return nullptr;
}

SmallVector<Trainable> findTrainable(FuncOp entry, Value loss, DictionaryAttr training,
                                     SymbolTable &symbols) {
  SmallVector<Pattern, 1> patterns =
      readPatterns(training, entry.getLoc()).value_or(SmallVector<Pattern, 1>());
  if (NodeOp weight = findQuantizedWeight(entry, patterns, symbols)) {
    emitNodeError(weight)
        << "it is quantised, and so cannot be trained; train the model that it was made of, or name only "
           "weights of floats with --train PATTERN";
    return {};
  }
  llvm::SetVector<Value> sources = findSources(loss);
  llvm::MapVector<Operation *, SmallVector<NodeOp, 1>> chosen;
  DenseSet<const Pattern *> used;
  for (NodeOp node : llvm::make_filter_range(entry.getOps<NodeOp>(), isVariable)) {
    VariableOp variable = declareVariable(node, symbols);
    if (!sources.contains(node.getResult(0)) || !isa<FloatType>(variable.getType().getElementType()))
      continue;
    bool isPassedOver = isUntrainable(node, variable, training);
    bool isChosen = patterns.empty() && !isPassedOver && !variable->hasAttr(kWasConstantAttribute);
    for (const Pattern &pattern : patterns) {
      if ((isPassedOver && !pattern.isExact()) ||
          (!matches(pattern.glob, variable) && !pattern.glob.match(node.getName())))
        continue;
      isChosen = true;
      used.insert(&pattern);
    }
    if (isChosen)
      chosen[variable].push_back(node);
  }
  for (const Pattern &pattern : patterns) {
    if (used.contains(&pattern))
      continue;
    emitError(loss.getLoc()) << "--train '" << pattern.text
                             << "' matches no variable or constant of floats that the loss depends on";
    return {};
  }
  if (chosen.empty())
    emitError(loss.getLoc())
        << "the loss depends on no variable that can be trained; in a frozen graph, name the "
           "constants that are weights with --train PATTERN";

  DenseSet<Operation *> conditional = findConditional(entry);
  SmallVector<Trainable> trainable;
  for (auto &[declaration, declarers] : chosen) {
    auto variable = cast<VariableOp>(declaration);
    ShapedType type = variable.getValue() ? variable.getValueAttr().getShapedType() : variable.getType();
    if (!type.hasStaticShape()) {
      emitNodeError(declarers.front())
          << "it cannot be trained, because neither the graph nor a checkpoint gives its shape";
      return {};
    }
    Trainable &item = trainable.emplace_back(declarers.front(), cast<RankedTensorType>(type));
    if (!llvm::all_of(declarers,
                      [&](NodeOp node) { return findGathers(node, sources, conditional, item.gathers); }))
      item.gathers.clear();
  }
  return trainable;
}

} // namespace sluice::graph
