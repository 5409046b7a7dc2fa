#include "compiler/graph/training/Optimizer.h"

#include "compiler/graph/Variables.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

static constexpr StringLiteral kDecays[] = {"beta1", "beta2"};

Value Optimizer::addState(const Twine &name, RankedTensorType type, double first, bool isResource) {
  NodeOp node = nodes.addVariable(kOwnKeyPrefix + "train/" + name, type, isResource);
  VariableOp variable = declareVariable(node, symbols);
  variable.setKey(node.getName());
  variable.setValueAttr(makeFilled(type, first));
  return node.getResult(0);
}

Value Optimizer::readPower(size_t index) {
  auto &[variable, value] = powers[index];
  if (!variable) {
    Type element = nodes.builder.getF32Type();
    variable = addState(kDecays[index] + "_power", RankedTensorType::get({}, element), get(kDecays[index]),
                        /*isResource=*/true);
    value = nodes.apply("ReadVariableOp", "train/" + kDecays[index], variable,
                        {{"dtype", TypeAttr::get(element)}});
  }
  return value;
}

bool Optimizer::takesRows(const Trainable &weights) const {
  return !kind.starts_with("adam") && !NodeOp(weights.variable).getSettings().contains(kConstraintSetting);
}

void Optimizer::update(const Trainable &weights, Value rate, Value gradient, Value indices) {
  NodeOp variable = weights.variable;
  Type element = weights.type.getElementType();
  bool isResource = variable.getOp() == "VarHandleOp";
  std::string name = ("train/" + variable.getName()).str();
  auto slot = [&](StringRef suffix, double first = 0) {
    return addState(getVariableName(getVariableSymbol(variable)) + "/" + suffix, weights.type, first,
                    isResource);
  };
  auto parameter = [&](StringRef key) { return nodes.addScalar("train/" + key, element, get(key)); };
  // The gradient, and the indices of its rows, stand between the other inputs.
  auto apply = [&](StringRef op, ArrayRef<Value> before, ArrayRef<Value> after = {},
                   ArrayRef<NamedAttribute> options = {}) {
    SmallVector<Value> inputs = {variable.getResult(0)};
    llvm::append_range(inputs, before);
    inputs.push_back(gradient);
    if (indices)
      inputs.push_back(indices);
    llvm::append_range(inputs, after);
    std::string prefix = std::string(isResource ? "Resource" : "") + (indices ? "SparseApply" : "Apply");
    NamedAttrList all(options);
    if (Attribute constraint = variable.getSettings().get(kConstraintSetting))
      all.set(kConstraintSetting, constraint);
    if (Attribute decay = settings.get("weight_decay"))
      all.set(kWeightDecaySetting, decay);
    nodes.keep(nodes.add(prefix + op.str(), name, inputs, all.getAttrs()));
  };

  if (kind == "sgd" && indices) {
    Value change = nodes.apply("Mul", name, {gradient, rate});
    nodes.keep(nodes.add(isResource ? "ResourceScatterSub" : "ScatterSub", name,
                         {variable.getResult(0), indices, change}));
  } else if (kind == "sgd") {
    apply("GradientDescent", rate);
  } else if (kind == "momentum") {
    apply("Momentum", {slot("Momentum"), rate}, parameter("momentum"),
          {{"use_nesterov", nodes.builder.getBoolAttr(get("use_nesterov") != 0)}});
  } else if (kind == "adagrad") {
    apply("Adagrad", {slot("Adagrad", get("initial_accumulator_value")), rate});
  } else if (kind == "rmsprop") {
    SmallVector<Value> inputs = {slot("RMSProp", get("initial_square")),
                                 slot("RMSProp_momentum"),
                                 rate,
                                 parameter("decay"),
                                 parameter("momentum"),
                                 parameter("epsilon")};
    if (get("centered") != 0)
      inputs.insert(inputs.begin(), slot("RMSProp_mean"));
    apply(get("centered") != 0 ? "CenteredRMSProp" : "RMSProp", inputs);
  } else if (kind == "adadelta") {
    apply("Adadelta", {slot("Adadelta"), slot("Adadelta_1"), rate, parameter("rho"), parameter("epsilon")});
  } else if (kind == "adamax") {
    apply("AdaMax", {slot("AdaMax"), slot("AdaMax_1"), nodes.convert(readPower(0), element), rate,
                     parameter("beta1"), parameter("beta2"), parameter("epsilon")});
  } else {
    apply("Adam", {slot("Adam"), slot("Adam_1"), nodes.convert(readPower(0), element),
                   nodes.convert(readPower(1), element), rate, parameter("beta1"), parameter("beta2"),
                   parameter("epsilon")});
  }
}

void Optimizer::finish() {
  for (auto [decay, power] : llvm::zip_equal(kDecays, powers)) {
    if (!power.first)
      continue;
    std::string name = ("train/" + decay + "_power").str();
    Value next =
        nodes.apply("Mul", name, {power.second, nodes.addScalar(name, getElement(power.second), get(decay))});
    nodes.keep(nodes.add("AssignVariableOp", name, {power.first, next}));
  }
}

} // namespace sluice::graph
