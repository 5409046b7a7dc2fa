#include "compiler/graph/training/Training.h"

#include "compiler/graph/CustomGradients.h"
#include "compiler/graph/NodeOrder.h"
#include "compiler/graph/Variables.h"
#include "compiler/graph/training/Gradients.h"
#include "compiler/graph/training/Optimizer.h"
#include "compiler/graph/training/TrainingMode.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

/// The softmax or the sigmoid that a prediction is the result of, if any. `custom` becomes a node on the way
/// there that has a custom gradient.
static NodeOp findActivation(Value prediction, NodeOp &custom) {
  prediction = skipIdentities(prediction);
  auto node = prediction.getDefiningOp<NodeOp>();
  while (node && (isCustomGradient(node) ||
                  (isView(node) && (node.getOp() == "Reshape" || node.getOp() == "Squeeze")))) {
    custom = isCustomGradient(node) ? node : custom;
    prediction = skipIdentities(node.getInputs()[cast<OpResult>(prediction).getResultNumber()]);
    node = prediction.getDefiningOp<NodeOp>();
  }
  return node && llvm::is_contained({"Softmax", "Sigmoid"}, node.getOp()) && node.getInputs().size() == 1
             ? node
             : nullptr;
}

/// A cross-entropy is computed from the logits, since the logarithm of a probability that has become 0 is of
/// no use.
static Value addLoss(Value prediction, DictionaryAttr training, const NamedTensors &named,
                     NodeBuilder &nodes) {
  NamedAttrList settings(training.getAs<DictionaryAttr>("loss"));
  StringRef kind = cast<StringAttr>(settings.get("kind"));
  // Keras's cross-entropies say whether they take logits.
  bool isEntropy = kind == "cross-entropy" || settings.get("from_logits");
  if (auto last = skipIdentities(prediction).getDefiningOp<NodeOp>();
      last && last.getSettings().contains(kNarrowsOutputMark))
    prediction = last.getInputs().front();
  SmallVector<Value> inputs = {prediction, prediction};
  NodeOp custom;
  if (NodeOp activation = isEntropy ? findActivation(prediction, custom) : nullptr) {
    if (custom && training.contains("optimizer")) {
      emitError(custom.getLoc())
          << "a cross-entropy is computed from the logits, so it would pass by the custom gradient of '"
          << custom.getName() << "'; accept that with --plain-gradient '" << custom.getName() << "'";
      return nullptr;
    }
    inputs[1] = activation.getInputs().front();
    settings.set("from_logits", nodes.builder.getF64FloatAttr(1));
    if (kind == "cross-entropy" && activation.getOp() == "Sigmoid")
      settings.set("kind", nodes.builder.getStringAttr("binary_crossentropy"));
  }
  if (auto labels = training.getAs<StringAttr>("labels"))
    inputs.push_back(named.find(labels));
  if (!inputs.back())
    return nullptr;
  settings.set("Tlabels", nodes.listTypes(ArrayRef(inputs).drop_front(2)));
  if (std::optional<NamedAttribute> shape = training.getNamed("labels_shape"))
    settings.push_back(*shape);
  Value loss = nodes.apply("_Loss", "loss", inputs, settings.getAttrs());
  if (!training.contains("penalty"))
    return loss;
  Value penalty = named.find(training.getAs<StringAttr>("penalty"));
  return penalty ? nodes.apply("AddV2", "loss/regularized", {loss, nodes.convert(penalty, getElement(loss))})
                 : nullptr;
}

namespace {
class StepBuilder {
public:
  StepBuilder(DictionaryAttr training, NodeBuilder &nodes, SymbolTable &symbols)
      : training(training), nodes(nodes), symbols(symbols),
        optimizer(training.getAs<DictionaryAttr>("optimizer"), nodes, symbols) {}

  LogicalResult add(FuncOp entry, Value loss, Gradients &gradients, const NamedTensors &named);

private:
  Value addStep(const NamedTensors &named);
  Value getRate(Type element);
  void update(const Trainable &weights, ArrayRef<Value> gradients);

  DictionaryAttr training;
  NodeBuilder &nodes;
  SymbolTable &symbols;
  Optimizer optimizer;
  /// Null if the rate is constant.
  Value scheduled;
};
} // namespace

/// Gives the variable, after the schedule has read it.
Value StepBuilder::addStep(const NamedTensors &named) {
  NodeOp source = TensorLookup(symbols.lookup<FuncOp>(kMainGraph)).lookup(kStepName);
  Value step = createNode(nodes.builder, source.getLoc(), source.getOp(), source.getName(), {}, {},
                          source.getOutputs().getTypes(), source.getSettings().getValue())
                   .getResult(0);
  NamedAttrList settings(training.getAs<DictionaryAttr>("rate"));
  Attribute kind = settings.erase("kind");
  if (cast<StringAttr>(kind).getValue() == "constant" && !settings.get("warmup_steps"))
    return step;
  settings.set("schedule", kind);
  Value count = source.getOp() == "VarHandleOp" ? nodes.apply("ReadVariableOp", kStepName, step,
                                                              {{"dtype", source.getSettings().get("dtype")}})
                                                : step;
  scheduled = nodes.apply("_LearningRate", "learning_rate", count, settings.getAttrs());
  named.addOutput("learning_rate", scheduled);
  return step;
}

Value StepBuilder::getRate(Type element) {
  if (scheduled)
    return nodes.convert(scheduled, element);
  auto rate = training.getAs<DictionaryAttr>("rate").getAs<FloatAttr>("learning_rate");
  return nodes.addScalar("learning_rate", element, rate.getValueAsDouble());
}

/// There is one gradient for the variable, or one for each of its gathers.
void StepBuilder::update(const Trainable &weights, ArrayRef<Value> gradients) {
  Value rate = getRate(weights.type.getElementType());
  if (weights.gathers.empty())
    return optimizer.update(weights, rate, gradients.front(), nullptr);
  SmallVector<Value> inputs;
  for (NodeOp gather : weights.gathers)
    inputs.push_back(nodes.convert(gather.getInputs()[1], nodes.builder.getI64Type()));
  llvm::append_range(inputs, gradients);
  NodeOp merged = nodes.add("_MergeRows", "train/" + NodeOp(weights.variable).getName(), inputs,
                            {{"N", nodes.builder.getI64IntegerAttr(std::ssize(gradients))},
                             {"T", TypeAttr::get(weights.type.getElementType())}});
  optimizer.update(weights, rate, merged.getResult(1), merged.getResult(0));
}

LogicalResult StepBuilder::add(FuncOp entry, Value loss, Gradients &gradients, const NamedTensors &named) {
  SmallVector<Trainable> trainable = findTrainable(entry, loss, training, symbols);
  SmallVector<Value> xs;
  for (Trainable &weights : trainable) {
    if (!optimizer.takesRows(weights))
      weights.gathers.clear();
    for (NodeOp gather : weights.gathers)
      xs.push_back(gather.getResult(0));
    if (weights.gathers.empty())
      xs.push_back(weights.variable.getResult(0));
  }
  SmallVector<Value> slopes = xs.empty() ? xs : gradients.add("train/gradients", loss, xs);
  if (slopes.empty())
    return failure();
  warnOfInferenceMode(entry, loss);
  if (std::optional<NamedAttribute> clip = training.getNamed("clip"))
    slopes = nodes
                 .add("_ClipByGlobalNorm", "train/clip", slopes,
                      {{"Ts", nodes.listTypes(slopes)}, {"norm", clip->getValue()}})
                 .getOutputs();

  Value step = addStep(named);
  ArrayRef<Value> rest = slopes;
  // The last layer's gradient comes first, and what it needs is then still in the cache.
  for (const Trainable &weights : llvm::reverse(trainable)) {
    size_t count = std::max<size_t>(weights.gathers.size(), 1);
    update(weights, rest.take_back(count));
    rest = rest.drop_back(count);
  }
  optimizer.finish();
  auto counter = step.getDefiningOp<NodeOp>();
  Value one = nodes.addScalar("train/step", counter.getSettings().getAs<TypeAttr>("dtype").getValue(), 1);
  nodes.keep(nodes.add(counter.getOp() == "VarHandleOp" ? "AssignAddVariableOp" : "AssignAdd", "train/step",
                       {step, one}));
  return success();
}

LogicalResult addGradientsAndTraining(FuncOp entry, RequestOp request, const NamedTensors &named,
                                      SymbolTable &symbols, SignatureTable &signatures) {
  NodeBuilder nodes(entry, signatures);
  DictionaryAttr training = request.getTrainingAttr();
  StringRef lossName;
  if (training) {
    lossName = training.getAs<StringAttr>("of");
    Value loss = named.find(lossName);
    if (loss && !isa<FloatType>(getElement(loss)))
      return emitError(loss.getLoc())
             << "a loss needs floats, but '" << lossName << "' is " << describeElement(getElement(loss));
    if (loss && training.contains("loss")) {
      lossName = "loss";
      if (named.hasOutput(lossName))
        return emitError(loss.getLoc())
               << "--loss adds the output 'loss', which entry '" << entry.getName() << "' has already";
      loss = addLoss(loss, training, named, nodes);
    }
    if (!loss)
      return failure();
    named.addOutput(lossName, loss);
  }
  Gradients gradients(entry, nodes);
  for (Attribute names :
       request.getGradients() ? request.getGradientsAttr().getValue() : ArrayRef<Attribute>())
    if (failed(gradients.addOutputs(cast<ArrayAttr>(names), named)))
      return failure();
  if (!training || !training.contains("optimizer"))
    return success();
  return StepBuilder(training, nodes, symbols).add(entry, named.find(lossName), gradients, named);
}

} // namespace sluice::graph
