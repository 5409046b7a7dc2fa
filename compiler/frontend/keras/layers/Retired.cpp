// The layers of Keras 1 that later versions have dropped.
#include "compiler/frontend/keras/Call.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Weights listHighwayWeights(Config config) {
  Weights weights = listKernels(config, {"kernel", "carry_kernel"});
  if (config["use_bias"].flag(true))
    weights.push_back({"carry_bias"});
  return weights;
}

static Tensors applyHighway(Call &call) {
  Tensor x = call.input();
  Tensor sum = project(x, call.weight("carry_kernel"));
  Tensor gate = emit("Sigmoid", {call.hasWeight("carry_bias") ? sum + call.weight("carry_bias") : sum});
  return {gate * call.finish(project(x, call.weight("kernel"))) + (1.0 - gate) * x};
}

static Weights listMaxoutWeights(Config config) { return listKernels(config, {"kernel"}); }

static Tensors applyMaxoutDense(Call &call) {
  Tensor sums =
      emit("Einsum", {call.input(), call.weight("kernel")}, {{"equation", StringRef("bi,fio->bfo")}});
  return {reduce("Max", call.finish(sums), 1)};
}

static Weights listSoftplusWeights(Config) { return {{"alphas"}, {"betas"}}; }

static Tensors applyParametricSoftplus(Call &call) {
  return {emit("Softplus", {call.input() * call.weight("betas")}) * call.weight("alphas")};
}

static Weights listKnees(Config) { return {{"t_left"}, {"a_left"}, {"t_right"}, {"a_right"}}; }

/// The identity between two knees, with a slope of its own beyond each. The right one is counted from the
/// left.
static Tensors applySRelu(Call &call) {
  Tensor x = call.input();
  Tensor left = call.weight("t_left");
  Tensor right = left + emit("Abs", {call.weight("t_right")});
  Tensor middle = emit("Minimum", {emit("Maximum", {x, left}), right});
  return {middle - emit("Relu", {left - x}) * call.weight("a_left") +
          emit("Relu", {x - right}) * call.weight("a_right")};
}

ArrayRef<LayerRecord> getRetiredLayers() {
  static const LayerRecord kRecords[] = {
      {"Highway", applyHighway, TakesFloats, listHighwayWeights},
      {"MaxoutDense", applyMaxoutDense, TakesFloats, listMaxoutWeights},
      {"ParametricSoftplus", applyParametricSoftplus, Elementwise, listSoftplusWeights},
      {"SReLU", applySRelu, Elementwise, listKnees},
  };
  return kRecords;
}

} // namespace sluice::keras
