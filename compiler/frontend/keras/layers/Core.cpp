// Dense layers, embeddings, masks, and layers that do nothing at inference.
#include "compiler/frontend/keras/Call.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Weights listKernel(Config config) { return listKernels(config, {"kernel"}); }

static Tensors applyDense(Call &call) { return {call.finish(project(call.input(), call.weight("kernel")))}; }

static Weights listEinsumWeights(Config config) {
  return config["bias_axes"] ? Weights{{"kernel"}, {"bias"}} : Weights{{"kernel"}};
}

/// The bias has been made in a shape that broadcasts.
static Tensors applyEinsumDense(Call &call) {
  return {call.finish(
      emit("Einsum", {call.input(), call.weight("kernel")}, {{"equation", call.config["equation"].text()}}))};
}

static Weights listEmbeddings(Config) { return {{"embeddings"}}; }

static Tensors applyEmbedding(Call &call) {
  Tensor indices = call.input();
  if (call.config["mask_zero"].flag())
    call.outputMask = emit("NotEqual", {indices, 0.0});
  if (!indices.element().isInteger(64))
    indices = convert(indices, call.writer.builder.getI32Type());
  return {emit("GatherV2", {call.weight("embeddings"), indices, 0})};
}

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

ArrayRef<LayerRecord> getCoreLayers() {
  static const LayerRecord kRecords[] = {
      {"ActivityRegularization", applyIdentity, KeepsMask},
      {"CustomScaleLayer", applyScaledSum, TakesFloats},
      {"Dense", applyDense, Elementwise, listKernel},
      {"EinsumDense", applyEinsumDense, TakesFloats, listEinsumWeights},
      {"Embedding", applyEmbedding, NoTraits, listEmbeddings},
      {"Identity", applyIdentity, KeepsMaskInKeras3},
      {"InputLayer", applyIdentity, KeepsMask},
      {"LayerScale", applyLayerScale, TakesFloats, listLayerScale},
      {"Masking", applyMasking, TakesFloats},
      {"Rescaling", applyRescaling, Preprocesses},
      {"TimeDistributed", applyTimeDistributed},
  };
  return kRecords;
}

} // namespace sluice::keras
