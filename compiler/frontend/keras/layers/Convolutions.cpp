// Convolutions.
#include "compiler/frontend/keras/layers/Window.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Weights listConvolutionWeights(Config config) { return listKernels(config, {"kernel"}); }
static Weights listSeparableWeights(Config config) {
  return listKernels(config, {"depthwise_kernel", "pointwise_kernel"});
}

static Tensors applyConvolution(Call &call) {
  Window window(call);
  return {call.finish(window.narrow(window.convolve(window.getInput(), window.getKernel("kernel"))))};
}

/// The op wants the same stride for both axes.
static Tensor convolveDepthwise(const Window &window, StringRef kernel) {
  SmallVector<Setting> settings = window.getSettings();
  if (int64_t stride = window.call.config["strides"].integers(1, 1).front(); window.axes == 1)
    settings.push_back({"strides", Integers{1, stride, stride, 1}});
  return emit("DepthwiseConv2dNative", {window.padForKernel(window.getInput()), window.getKernel(kernel)},
              settings);
}

static Tensors applyDepthwise(Call &call) {
  Window window(call);
  return {call.finish(window.narrow(convolveDepthwise(window, "kernel")))};
}

static Tensors applySeparable(Call &call) {
  Window window(call);
  Tensor sum =
      emit("Conv2D", {convolveDepthwise(window, "depthwise_kernel"), window.getKernel("pointwise_kernel")},
           {{"strides", Integers(4, 1)}, {"padding", StringRef("VALID")}});
  return {call.finish(window.narrow(sum))};
}

/// Keras 1 has the channels in the order of a forward convolution.
static Tensor adaptTransposedKernel(const Window &window, Tensor kernel) {
  if (window.call.network.isOfTheano && window.isSame())
    return window.call.fail("Theano's padding of a transposed convolution is not supported");
  return window.call.network.isAtLeast(2) ? kernel : transpose(kernel, Integers{0, 1, 3, 2});
}

static Tensors applyTransposed(Call &call) {
  Window window(call);
  Tensor x = window.getInput();
  Tensor kernel = window.getKernel("kernel");
  if (call.network.isOfTheano || !call.network.isAtLeast(2))
    kernel = adaptTransposedKernel(window, kernel);
  Integers strides = window.list(call.config["strides"]);
  Integers extents = window.list(call.config["kernel_size"]);
  Integers dilations = window.list(call.config["dilation_rate"]);
  Integers extra = window.list(call.config["output_padding"]);
  SmallVector<Operand> sizes = {getSize(x, 0)};
  for (int64_t axis = 1; axis + 1 < std::ssize(strides); ++axis) {
    int64_t extent = (extents[axis] - 1) * dilations[axis] + 1;
    int64_t growth = window.isSame() ? 0 : std::max<int64_t>(extent - strides[axis], 0);
    if (call.config["output_padding"] && (window.axes > 1 || axis == 2))
      growth = extent - strides[axis] - (window.isSame() ? extent / 2 * 2 : 0) + extra[axis];
    sizes.emplace_back(getSize(x, axis) * static_cast<double>(strides[axis]) + static_cast<double>(growth));
  }
  // Keras 1 has the sizes as an option.
  if (Config given = call.config["output_shape"])
    for (size_t axis = 1; axis < sizes.size(); ++axis)
      sizes[axis] = given[call.isChannelsFirst() ? axis + 1 : axis].integer();
  sizes.emplace_back(getSize(kernel, -2));
  Tensor sum = emit(window.axes == 3 ? "Conv3DBackpropInputV2" : "Conv2DBackpropInput",
                    {listSizes(sizes), kernel, x}, window.getSettings());
  return {call.finish(window.narrow(sum))};
}

/// Each place of the output has a kernel of its own, over a patch that is in the layout of the data.
static Tensors applyLocallyConnected(Call &call) {
  if (call.config["implementation"].integer(1) != 1 || countSpatialAxes(call) > 2)
    return {call.fail("only its first implementation is supported")};
  Window window(call);
  Tensor x = window.getInput();
  Tensor patches = emit("ExtractImagePatches", {x},
                        {{"ksizes", window.list(call.config["kernel_size"])},
                         {"strides", window.list(call.config["strides"])},
                         {"rates", Integers(4, 1)},
                         {"padding", StringRef("VALID")}});
  Tensor kernel = call.weight("kernel");
  Tensor rows = reshape(patches, listSizes({getSize(x, 0), getSize(kernel, 0), -1, getSize(x, 3)}));
  rows = call.isChannelsFirst() ? transpose(rows, Integers{0, 1, 3, 2}) : rows;
  rows = reshape(rows, joinSizes({getLeadingSizes(rows, 2), expand(getSize(kernel, 1), 0)}));
  Tensor sum = emit("Einsum", {rows, kernel}, {{"equation", StringRef("bpi,pio->bpo")}});
  sum = call.fromChannelsLast(
      window.narrow(reshape(sum, joinSizes({getLeadingSizes(patches, 3), getTrailingSizes(kernel, 2)}))));
  // Keras reshapes the bias, whatever the layout.
  sum = call.hasWeight("bias") ? sum + reshape(call.weight("bias"), getTrailingSizes(sum, 1)) : sum;
  return {activate(call, call.config["activation"], sum)};
}

ArrayRef<LayerRecord> getConvolutionLayers() {
  static const LayerRecord kRecords[] = {
      {"Conv1D", applyConvolution, TakesFloats, listConvolutionWeights},
      {"Conv1DTranspose", applyTransposed, TakesFloats, listConvolutionWeights},
      {"Conv2D", applyConvolution, TakesFloats, listConvolutionWeights},
      {"Conv2DTranspose", applyTransposed, TakesFloats, listConvolutionWeights},
      {"Conv3D", applyConvolution, TakesFloats, listConvolutionWeights},
      {"Conv3DTranspose", applyTransposed, TakesFloats, listConvolutionWeights},
      {"DepthwiseConv1D", applyDepthwise, TakesFloats, listConvolutionWeights},
      {"DepthwiseConv2D", applyDepthwise, TakesFloats, listConvolutionWeights},
      {"LocallyConnected1D", applyLocallyConnected, TakesFloats, listConvolutionWeights},
      {"LocallyConnected2D", applyLocallyConnected, TakesFloats, listConvolutionWeights},
      {"SeparableConv1D", applySeparable, TakesFloats, listSeparableWeights},
      {"SeparableConv2D", applySeparable, TakesFloats, listSeparableWeights},
  };
  return kRecords;
}

} // namespace sluice::keras
