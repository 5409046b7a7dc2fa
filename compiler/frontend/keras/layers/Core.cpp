// Masks, scales, wrappers, and layers that do nothing at inference.
#include "compiler/frontend/keras/Call.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Tensors applyMasking(Call &call) {
  Tensor x = call.input();
  call.outputMask = reduce("Any", emit("NotEqual", {x, call.config["mask_value"].number()}), -1);
  return {x * convert(expand(call.outputMask, -1), x.element())};
}

static Tensors applyIdentity(Call &call) {
  return llvm::map_to_vector(call.inputs, [](const Masked &input) { return input.tensor; });
}

static Tensors applyRescaling(Call &call) {
  return {call.input() * makeLiteral(call.writer, call.config["scale"], call.element) +
          makeLiteral(call.writer, call.config["offset"], call.element)};
}

/// These two are from `keras.applications`.
static Weights listLayerScale(Config) { return {{"gamma"}}; }
static Tensors applyLayerScale(Call &call) { return {call.input() * call.weight("gamma")}; }
static Tensors applyScaledSum(Call &call) {
  return {call.input(0) + call.input(1) * call.config["scale"].number()};
}

/// Time is folded into the batch.
static Tensors applyTimeDistributed(Call &call) {
  auto fold = [](Tensor x) {
    return x ? reshape(x, joinSizes({expand(getSize(x, 0) * getSize(x, 1), 0), getTrailingSizes(x, 2)})) : x;
  };
  Tensor x = call.input();
  // A mask of the steps alone is not one for the layer within.
  Outputs folded = callLayer(call.network, *call.layer.parts.front(), {{{{fold(x)}}}}, call.isTraining);
  auto unfold = [&](Tensor y) {
    return reshape(y, joinSizes({getLeadingSizes(x, 2), getTrailingSizes(y, 1)}));
  };
  if (!call.network.isAtLeast(3, 16))
    call.outputMask = folded.front().mask ? unfold(folded.front().mask) : call.mask();
  return llvm::map_to_vector(folded, [&](const Masked &output) { return unfold(output.tensor); });
}

static Tensors applyPipeline(Call &call) {
  Outputs outputs = callInTurn(call);
  call.outputMask = outputs.empty() ? Tensor() : outputs.front().mask;
  return llvm::map_to_vector(outputs, [](const Masked &output) { return output.tensor; });
}

static Weights listPowerVector(Config) { return {{.name = "vector_u", .isTrainable = false, .key = "0"}}; }

/// Training has left the kernel normalised.
static Tensors applySpectralNormalization(Call &call) {
  call.network.inferenceOnlyLayers.push_back(call.layer.path);
  return {callInTurn(call).front().tensor};
}

ArrayRef<LayerRecord> getCoreLayers() {
  static const LayerRecord kRecords[] = {
      {"ActivityRegularization", applyIdentity, KeepsMask},
      {"CustomScaleLayer", applyScaledSum, TakesFloats},
      {"Identity", applyIdentity, KeepsMaskInKeras3},
      {"InputLayer", applyIdentity, KeepsMask},
      {"LayerScale", applyLayerScale, TakesFloats, listLayerScale},
      {"Masking", applyMasking, TakesFloats},
      {"Pipeline", applyPipeline},
      {"Rescaling", applyRescaling, Preprocesses},
      {"SpectralNormalization", applySpectralNormalization, NoTraits, listPowerVector},
      {"TimeDistributed", applyTimeDistributed},
  };
  return kRecords;
}

} // namespace sluice::keras
