// Dropout and noise, which pass their input on at inference.
#include "compiler/frontend/keras/Call.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Tensor drawLike(StringRef op, Tensor x, Tensor shape = {}) {
  return emit(op, {shape ? shape : emit("Shape", {x})}, {{"dtype", x.element()}});
}

Tensor changeInTraining(Call &call, Tensor x, function_ref<Tensor()> changed) {
  return call.isTraining ? changeIf(call.isTraining, x, changed) : x;
}

Tensor dropOut(Call &call, Tensor x, double rate, Tensor shape) {
  if (rate <= 0)
    return x;
  return changeInTraining(call, x, [&] {
    Tensor isKept = emit("GreaterEqual", {drawLike("RandomUniform", x, shape), rate});
    return emit("SelectV2", {isKept, x * (1 / (1 - rate)), 0.0});
  });
}

static Tensors applyDropout(Call &call) {
  Tensor x = call.input();
  Integers sizes = call.config["noise_shape"].integers();
  if (StringRef kind = call.layer.kind; kind.consume_front("SpatialDropout")) {
    sizes.assign(kind.front() - '0' + 2, 1);
    sizes.front() = sizes[call.isChannelsFirst() ? 1 : sizes.size() - 1] = -1;
  }
  SmallVector<Operand> shape;
  for (auto [axis, size] : llvm::enumerate(sizes))
    shape.push_back(size >= 0 ? Operand(size) : getSize(x, static_cast<int64_t>(axis)));
  // The first size makes it a list with a tensor in it.
  if (!shape.empty())
    shape.front() = call.writer.addOperand(shape.front(), {});
  return {dropOut(call, x, call.config["rate"].number(), shape.empty() ? Tensor() : listSizes(shape))};
}

static Tensors applyGaussianNoise(Call &call) {
  Tensor x = call.input();
  double deviation = call.config["stddev"].number();
  return {changeInTraining(call, x, [&] { return x + drawLike("RandomStandardNormal", x) * deviation; })};
}

static Tensors applyGaussianDropout(Call &call) {
  Tensor x = call.input();
  double rate = call.config["rate"].number();
  double deviation = std::sqrt(rate / (1 - rate));
  return {
      changeInTraining(call, x, [&] { return x * (drawLike("RandomStandardNormal", x) * deviation + 1.0); })};
}

/// It drops to where SELU saturates, and then restores the mean and the variance.
static Tensors applyAlphaDropout(Call &call) {
  static constexpr double kSaturation = -1.7580993408473766;
  Tensor x = call.input();
  double rate = call.config["rate"].number();
  double scale = 1 / std::sqrt((1 - rate) * (1 + rate * kSaturation * kSaturation));
  return {changeInTraining(call, x, [&] {
    Tensor dropped =
        emit("SelectV2", {emit("GreaterEqual", {drawLike("RandomUniform", x), rate}), x, kSaturation});
    return (dropped - kSaturation * rate) * scale;
  })};
}

ArrayRef<LayerRecord> getRandomLayers() {
  static const LayerRecord kRecords[] = {
      {"AlphaDropout", applyAlphaDropout, Elementwise},
      {"Dropout", applyDropout, Elementwise},
      {"GaussianDropout", applyGaussianDropout, Elementwise},
      {"GaussianNoise", applyGaussianNoise, Elementwise},
      {"SpatialDropout1D", applyDropout, Elementwise},
      {"SpatialDropout2D", applyDropout, Elementwise},
      {"SpatialDropout3D", applyDropout, Elementwise},
  };
  return kRecords;
}

} // namespace sluice::keras
