// Layers that normalise.
#include "compiler/frontend/keras/Call.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

/// For each axis of `x`, whether it is among `axes`.
static Tensor markAxes(Tensor x, const Integers &axes) {
  Tensor rank = emit("Rank", {x});
  Tensor positive = emit("FloorMod", {axes, rank});
  return reduce("Any", emit("Equal", {expand(emit("Range", {0, rank, 1}), 1), positive}), 1);
}

/// `values` has an element for each place along the `axes` of `x`, and gets a shape that broadcasts.
static Tensor alignWith(Tensor values, Tensor x, const Integers &axes) {
  if (axes == Integers{-1})
    return values;
  if (axes.size() == 1)
    return reshape(values, emit("SelectV2", {markAxes(x, axes), -1, 1}));
  return reshape(values, emit("SelectV2", {markAxes(x, axes), emit("Shape", {x}), 1}));
}

static Tensor listOtherAxes(Tensor x, int64_t axis) {
  Tensor rank = emit("Rank", {x});
  Tensor positive = emit("FloorMod", {axis, rank});
  return joinSizes({emit("Range", {0, positive, 1}), emit("Range", {positive + 1.0, rank, 1})});
}

static Tensor standardize(Tensor x, const Operand &axes, double epsilon) {
  Tensor centered = x - reduce("Mean", x, axes, /*keepsAxes=*/true);
  return centered * emit("Rsqrt", {reduce("Mean", centered * centered, axes, /*keepsAxes=*/true) + epsilon});
}

static Tensor scaleAndCenter(Call &call, Tensor x, const Integers &axes) {
  Tensor y = call.hasWeight("gamma") ? x * alignWith(call.weight("gamma"), x, axes) : x;
  return call.hasWeight("beta") ? y + alignWith(call.weight("beta"), x, axes) : y;
}

static Weights listGammaAndBeta(Config config) {
  Weights weights;
  bool onlyScales = config["rms_scaling"].flag();
  if (config["scale"].flag(true) || onlyScales)
    weights.push_back({"gamma"});
  if (config["center"].flag(true) && !onlyScales)
    weights.push_back({"beta"});
  return weights;
}

static Weights listBatchWeights(Config config) {
  Weights weights = listGammaAndBeta(config);
  weights.push_back({"moving_mean", /*isTrainable=*/false});
  weights.push_back({"moving_variance", /*isTrainable=*/false});
  return weights;
}

static Tensors applyBatchNormalization(Call &call) {
  Integers axes = call.config["axis"].integers();
  if (axes.size() != 1)
    return {call.fail("it must have one axis")};
  Tensor x = call.input();
  // Keras 1 has modes that use the statistics of each example, and always those of the batch.
  double epsilon = call.config["epsilon"].number(1e-3);
  if (call.config["mode"].integer() == 1) {
    Tensor centered = x - reduce("Mean", x, -1, /*keepsAxes=*/true);
    Tensor variance = reduce("Mean", centered * centered, -1, /*keepsAxes=*/true);
    return {scaleAndCenter(call, centered / (emit("Sqrt", {variance + epsilon}) + epsilon), {-1})};
  }
  if (call.config["mode"].integer() == 2)
    return {scaleAndCenter(call, standardize(x, listOtherAxes(x, axes.front()), epsilon), axes)};
  Tensor mean = call.weight("moving_mean");
  Tensor variance = call.weight("moving_variance");
  if (call.isTraining && call.layer.isTrainable) {
    Tensor others = listOtherAxes(x, axes.front());
    Tensor batchMean = reduce("Mean", x, others);
    Tensor batchVariance =
        reduce("Mean", emit("SquaredDifference", {x, alignWith(batchMean, x, axes)}), others);
    double momentum = call.config["momentum"].number(0.99);
    call.updateWeight("moving_mean", mean * momentum + batchMean * (1 - momentum));
    call.updateWeight("moving_variance", variance * momentum + batchVariance * (1 - momentum));
    mean = changeIf(call.isTraining, mean, [&] { return batchMean; });
    variance = changeIf(call.isTraining, variance, [&] { return batchVariance; });
  }
  Tensor scale = emit("Rsqrt", {variance + epsilon});
  scale = call.hasWeight("gamma") ? scale * call.weight("gamma") : scale;
  Tensor shift = call.hasWeight("beta") ? call.weight("beta") - mean * scale : 0.0 - mean * scale;
  return {x * alignWith(scale, x, axes) + alignWith(shift, x, axes)};
}

static Tensors applyLayerNormalization(Call &call) {
  Integers axes = call.config["axis"].integers();
  double epsilon = call.config["epsilon"].number(1e-3);
  Tensor x = call.input();
  if (!call.config["rms_scaling"].flag())
    return {scaleAndCenter(call, standardize(x, axes, epsilon), axes)};
  // Despite the option's name, it divides by the deviation.
  Tensor centered = x - reduce("Mean", x, axes, /*keepsAxes=*/true);
  Tensor variance = reduce("Mean", centered * centered, axes, /*keepsAxes=*/true);
  return {scaleAndCenter(call, x * emit("Rsqrt", {variance + epsilon}), axes)};
}

static Weights listGamma(Config) { return {{"gamma"}}; }

static Tensors applyRmsNormalization(Call &call) {
  Integers axes = call.config["axis"].integers();
  Tensor x = call.input();
  Tensor square = reduce("Mean", x * x, axes, /*keepsAxes=*/true);
  return {scaleAndCenter(call, x * emit("Rsqrt", {square + call.config["epsilon"].number(1e-6)}), axes)};
}

/// The data is seen as batch, axes before, groups, channels of a group, and axes after.
static Tensors applyGroupNormalization(Call &call) {
  int64_t axis = call.config["axis"].integer(-1);
  Tensor x = call.input();
  Tensor channels = getSize(x, axis);
  int64_t count = call.config["groups"].integer();
  Tensor groups = count < 0 ? channels : call.writer.addOperand(count, {});
  Tensor before = emit("StridedSlice", {emit("Shape", {x}), Integers{1}, Integers{axis}, Integers{1}});
  Operand after = axis == -1 ? Operand(1) : reduce("Prod", getTrailingSizes(x, axis + 1), 0);
  Tensor grouped = reshape(x, listSizes({getSize(x, 0), reduce("Prod", before, 0), groups,
                                         emit("FloorDiv", {channels, groups}), after}));
  Tensor y = standardize(grouped, Integers{1, 3, 4}, call.config["epsilon"].number(1e-3));
  return {scaleAndCenter(call, reshape(y, emit("Shape", {x})), {axis})};
}

static Tensors applyUnitNormalization(Call &call) {
  static constexpr double kLeastSquare = 1e-12;
  Tensor x = call.input();
  Tensor square = reduce("Sum", x * x, call.config["axis"].integers(), /*keepsAxes=*/true);
  return {x * emit("Rsqrt",
                   {emit("Maximum", {square, !call.network.isAtLeast(3) ? kLeastSquare
                                                                        : kLeastSquare * kLeastSquare})})};
}

/// The statistics are options if they have been given, and weights if they have been adapted.
static Weights listStatistics(Config config) {
  return config["mean"] ? Weights() : Weights{{"mean", false}, {"variance", false}, {"count", false}};
}

static Tensors applyNormalization(Call &call) {
  static constexpr double kLeastDeviation = 1e-7;
  Tensor x = call.input();
  Integers axes = call.config["axis"].integers();
  auto getStatistic = [&](StringRef name) {
    Config given = call.config[name];
    Tensor values = given ? makeLiteral(call.writer, given, call.element) : call.weight(name);
    return axes.empty() || (given && given.leaves().size() == 1) ? values : alignWith(values, x, axes);
  };
  Tensor mean = getStatistic("mean");
  Tensor deviation = emit("Maximum", {emit("Sqrt", {getStatistic("variance")}), kLeastDeviation});
  return {call.config["invert"].flag() ? x * deviation + mean : (x - mean) / deviation};
}

ArrayRef<LayerRecord> getNormalizationLayers() {
  static const LayerRecord kRecords[] = {
      {"BatchNormalization", applyBatchNormalization, Elementwise, listBatchWeights},
      {"BatchNormalizationV1", applyBatchNormalization, Elementwise, listBatchWeights},
      {"GroupNormalization", applyGroupNormalization, Elementwise, listGammaAndBeta},
      {"LayerNormalization", applyLayerNormalization, Elementwise, listGammaAndBeta},
      {"Normalization", applyNormalization, Preprocesses, listStatistics},
      {"RMSNormalization", applyRmsNormalization, TakesFloats, listGamma},
      {"SyncBatchNormalization", applyBatchNormalization, Elementwise, listBatchWeights},
      {"UnitNormalization", applyUnitNormalization, Elementwise},
  };
  return kRecords;
}

} // namespace sluice::keras
