// Activations, as the options of layers and as layers.
#include "compiler/frontend/keras/Call.h"
#include "compiler/frontend/keras/Formula.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Tensor choose(Tensor condition, const Operand &then, const Operand &otherwise) {
  return emit("SelectV2", {condition, then, otherwise});
}

static Tensor leakyRelu(Tensor x, double slope) { return emit("LeakyRelu", {x}, {{"alpha", slope}}); }

static Tensor glu(Tensor x) {
  Tensors halves = split(x, 2, -1);
  return halves[0] * emit("Sigmoid", {halves[1]});
}

static Tensor sparsePlus(Tensor x) {
  return choose(emit("Less", {x, 1.0}), emit("Square", {emit("Relu", {x + 1.0})}) * 0.25, x);
}

/// The threshold is the greatest of those that the k largest scores would have, for any k.
static Tensor sparsemax(Tensor x) {
  Tensor count = getSize(x, -1);
  Tensor sums = emit("Cumsum", {emit("TopKV2", {x, count}), -1});
  Tensor thresholds = (sums - 1.0) / convert(emit("Range", {1, count + 1.0, 1}), x.element());
  return emit("Relu", {x - reduce("Max", thresholds, -1, /*keepsAxes=*/true)});
}

Tensor applyActivation(StringRef name, Tensor x, const Network &network) {
  using Function = Tensor (*)(Tensor);
  static const llvm::StringMap<StringRef> kOps = {
      {"elu", "Elu"},           {"celu", "Elu"},          {"exponential", "Exp"},
      {"linear", "Identity"},   {"relu", "Relu"},         {"relu6", "Relu6"},
      {"selu", "Selu"},         {"sigmoid", "Sigmoid"},   {"softmax", "Softmax"},
      {"softplus", "Softplus"}, {"softsign", "Softsign"}, {"log_softmax", "LogSoftmax"},
      {"tanh", "Tanh"},         {"softmax_v2", "Softmax"}};
  static const llvm::StringMap<Function> kFunctions = {
      {"gelu", [](Tensor x) { return gelu(x, /*isApproximate=*/false); }},
      {"glu", glu},
      {"hard_shrink",
       [](Tensor x) { return x * convert(emit("Greater", {emit("Abs", {x}), 0.5}), x.element()); }},
      {"hard_sigmoid", hardSigmoid},
      {"hard_silu", [](Tensor x) { return x * hardSigmoid(x); }},
      {"hard_swish", [](Tensor x) { return x * hardSigmoid(x); }},
      {"hard_tanh", [](Tensor x) { return clip(x, -1, 1); }},
      {"leaky_relu", [](Tensor x) { return leakyRelu(x, 0.2); }},
      {"log_sigmoid", [](Tensor x) { return 0.0 - emit("Softplus", {0.0 - x}); }},
      {"mish", [](Tensor x) { return x * emit("Tanh", {emit("Softplus", {x})}); }},
      {"silu", [](Tensor x) { return x * emit("Sigmoid", {x}); }},
      {"soft_shrink", [](Tensor x) { return x - clip(x, -0.5, 0.5); }},
      {"sparse_plus", sparsePlus},
      {"sparsemax", sparsemax},
      {"sparse_sigmoid", [](Tensor x) { return clip(x * 0.5 + 0.5, 0, 1); }},
      {"squareplus", [](Tensor x) { return (x + emit("Sqrt", {x * x + 4.0})) * 0.5; }},
      {"swish", [](Tensor x) { return x * emit("Sigmoid", {x}); }},
      {"tanh_shrink", [](Tensor x) { return x - emit("Tanh", {x}); }}};
  if (name == "hard_sigmoid" && !network.isAtLeast(3))
    return clip(x * 0.2 + 0.5, 0, 1);
  if (StringRef op = kOps.lookup(name); !op.empty())
    return emit(op, {x});
  Function function = kFunctions.lookup(name);
  return function ? function(x) : Tensor();
}

Tensor activate(Call &call, Config name, Tensor x, StringRef fallback) {
  // A layer may stand for the function.
  if (name["config"].isObject()) {
    std::shared_ptr<Layer> layer = readLayers(name, call.network.version.getMajor());
    return callLayer(call.network, *layer, {{{{x}}}}, call.isTraining).front().tensor;
  }
  StringRef text = name["config"].orElse(name).text(fallback);
  Call custom(call.network, call.layer, {{{{x}}}}, call.isTraining);
  if (Tensor result = applyFormula(custom, text))
    return result;
  if (Tensor result = applyActivation(text, x, call.network))
    return result;
  return call.fail("its activation '" + text +
                   "' is not one of Keras's own; give its arithmetic, as in --layer '" + text +
                   "=x * sigmoid(x)'");
}

static Tensors applyActivationLayer(Call &call) {
  return {activate(call, call.config["activation"], call.input())};
}

static Tensors applyRelu(Call &call) {
  Tensor x = call.input();
  double threshold = call.config["threshold"].number();
  double slope = call.config["negative_slope"].number();
  double most = call.config["max_value"].number(INFINITY);
  if (threshold == 0 && slope == 0 && most == 6)
    return {emit("Relu6", {x})};
  Tensor y = slope == 0 ? emit("Relu", {x}) : leakyRelu(x, slope);
  if (threshold != 0)
    y = choose(emit("Greater", {x, threshold}), x, (x - threshold) * slope);
  return {std::isinf(most) ? y : emit("Minimum", {y, most})};
}

static Tensors applyLeakyRelu(Call &call) {
  return {leakyRelu(call.input(), call.config["negative_slope"].orElse(call.config["alpha"]).number(0.3))};
}

static Tensors applyElu(Call &call) {
  Tensor x = call.input();
  return {choose(emit("Greater", {x, 0.0}), x, emit("Elu", {x}) * call.config["alpha"].number(1))};
}

static Weights listAlpha(Config) { return {{"alpha"}}; }

static Tensors applyPrelu(Call &call) {
  Tensor x = call.input();
  return {choose(emit("Greater", {x, 0.0}), x, x * call.weight("alpha"))};
}

static Tensors applyThresholdedRelu(Call &call) {
  Tensor x = call.input();
  return {x * convert(emit("Greater", {x, call.config["theta"].number(1)}), x.element())};
}

static Tensors applySoftmax(Call &call) {
  static constexpr double kMaskedScore = -1e9;
  Tensor x = call.input();
  Tensor mask = call.argument("mask", 1).value.tensor ? call.argument("mask", 1).value.tensor : call.mask();
  if (mask)
    x = x + (1.0 - convert(mask, x.element())) * kMaskedScore;
  Integers axes = call.config["axis"].integers();
  Tensor y;
  if (axes.empty() || axes == Integers{-1}) {
    y = emit("Softmax", {x});
  } else {
    Tensor powers = emit("Exp", {x - emit("StopGradient", {reduce("Max", x, axes, /*keepsAxes=*/true)})});
    y = powers / reduce("Sum", powers, axes, /*keepsAxes=*/true);
  }
  return {mask && call.network.isAtLeast(3, 10) ? y * convert(mask, y.element()) : y};
}

ArrayRef<LayerRecord> getActivationLayers() {
  static const LayerRecord kRecords[] = {
      {"Activation", applyActivationLayer, Elementwise},
      {"ELU", applyElu, Elementwise},
      {"LeakyReLU", applyLeakyRelu, Elementwise},
      {"PReLU", applyPrelu, Elementwise, listAlpha},
      {"ReLU", applyRelu, Elementwise},
      {"Softmax", applySoftmax, Elementwise},
      {"ThresholdedReLU", applyThresholdedRelu, Elementwise},
  };
  return kRecords;
}

} // namespace sluice::keras
