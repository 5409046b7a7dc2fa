// Convolutions and pooling. A layer with one spatial axis is one with two, of which the first has size 1.
#include "compiler/frontend/keras/Call.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

/// The digit in `Conv2D`.
static size_t countSpatialAxes(const Call &call) {
  return call.layer.kind[call.layer.kind.find_first_of("123")] - '0';
}

namespace {
struct Window {
  explicit Window(Call &call) : call(call), axes(countSpatialAxes(call)) {}

  /// With an item for each axis of the data.
  Integers list(Config option) const {
    Integers sizes(axes == 1 ? 2 : 1, 1);
    sizes.append(option.integers(axes, 1));
    sizes.push_back(1);
    return sizes;
  }
  Setting getPadding() const {
    return {"padding", StringRef(call.config["padding"].text() == "same" ? "SAME" : "VALID")};
  }
  SmallVector<Setting> getSettings() const {
    return {getPadding(),
            {"strides", list(call.config["strides"])},
            {"dilations", list(call.config["dilation_rate"])}};
  }
  Tensor getInput() const;
  Tensor getKernel(StringRef name) const;
  Tensor narrow(Tensor y) const {
    return axes == 1 ? emit("Squeeze", {y}, {{"squeeze_dims", Integers{1}}}) : y;
  }

  Call &call;
  size_t axes;
};
} // namespace

Tensor Window::getInput() const {
  Tensor x = call.toChannelsLast(call.input());
  if (call.config["padding"].text() == "causal") {
    int64_t before = list(call.config["dilation_rate"])[2] * (list(call.config["kernel_size"])[2] - 1);
    x = emit("Pad",
             {x, reshape(call.writer.addOperand(Integers{0, 0, before, 0, 0, 0}, {}), Integers{3, 2})});
  }
  return axes == 1 ? expand(x, 1) : x;
}

Tensor Window::getKernel(StringRef name) const {
  Tensor kernel = call.weight(name);
  if (call.network.flipsKernels)
    kernel = emit("ReverseV2", {kernel, llvm::to_vector(llvm::seq<int64_t>(0, static_cast<int64_t>(axes)))});
  return axes == 1 ? expand(kernel, 0) : kernel;
}

static Weights listConvolutionWeights(Config config) { return listKernels(config, {"kernel"}); }
static Weights listSeparableWeights(Config config) {
  return listKernels(config, {"depthwise_kernel", "pointwise_kernel"});
}

static Tensors applyConvolution(Call &call) {
  Window window(call);
  Tensor sum = emit(window.axes == 3 ? "Conv3D" : "Conv2D", {window.getInput(), window.getKernel("kernel")},
                    window.getSettings());
  return {call.finish(window.narrow(sum))};
}

/// The op wants the same stride for both axes.
static Tensor convolveDepthwise(const Window &window, StringRef kernel) {
  SmallVector<Setting> settings = window.getSettings();
  if (int64_t stride = window.call.config["strides"].integers(1, 1).front(); window.axes == 1)
    settings.push_back({"strides", Integers{1, stride, stride, 1}});
  return emit("DepthwiseConv2dNative", {window.getInput(), window.getKernel(kernel)}, settings);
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

static Tensors applyTransposed(Call &call) {
  Window window(call);
  Tensor x = window.getInput();
  Tensor kernel = window.getKernel("kernel");
  Integers strides = window.list(call.config["strides"]);
  Integers extents = window.list(call.config["kernel_size"]);
  Integers dilations = window.list(call.config["dilation_rate"]);
  Integers extra = window.list(call.config["output_padding"]);
  bool isSame = call.config["padding"].text() == "same";
  SmallVector<Operand> sizes = {getSize(x, 0)};
  for (int64_t axis = 1; axis + 1 < std::ssize(strides); ++axis) {
    int64_t extent = (extents[axis] - 1) * dilations[axis] + 1;
    int64_t growth = isSame ? 0 : std::max<int64_t>(extent - strides[axis], 0);
    if (call.config["output_padding"] && (window.axes > 1 || axis == 2))
      growth = extent - strides[axis] - (isSame ? extent / 2 * 2 : 0) + extra[axis];
    sizes.emplace_back(getSize(x, axis) * static_cast<double>(strides[axis]) + static_cast<double>(growth));
  }
  sizes.emplace_back(getSize(kernel, -2));
  Tensor sum = emit(window.axes == 3 ? "Conv3DBackpropInputV2" : "Conv2DBackpropInput",
                    {listSizes(sizes), kernel, x}, window.getSettings());
  return {call.finish(window.narrow(sum))};
}

static Tensors applyPooling(Call &call) {
  Window window(call);
  std::string op = std::string(call.layer.kind.starts_with("Max") ? "MaxPool" : "AvgPool") +
                   (window.axes == 3 ? "3D" : "");
  Config size = call.config["pool_size"];
  Tensor pooled = emit(op, {window.getInput()},
                       {window.getPadding(),
                        {"ksize", window.list(size)},
                        {"strides", window.list(call.config["strides"].orElse(size))}});
  return {call.fromChannelsLast(window.narrow(pooled))};
}

static Tensors applyGlobalPooling(Call &call) {
  int64_t first = call.isChannelsFirst() ? 2 : 1;
  Integers axes =
      llvm::to_vector(llvm::seq<int64_t>(first, first + static_cast<int64_t>(countSpatialAxes(call))));
  bool keepsAxes = call.config["keepdims"].flag();
  Tensor x = call.input();
  if (call.layer.kind == "GlobalAveragePooling1D" && call.mask()) {
    Tensor counted = expand(convert(call.mask(), x.element()), call.isChannelsFirst() ? 1 : 2);
    return {reduce("Sum", x * counted, axes, keepsAxes) / reduce("Sum", counted, axes, keepsAxes)};
  }
  return {reduce(call.layer.kind.starts_with("GlobalMax") ? "Max" : "Mean", x, axes, keepsAxes)};
}

ArrayRef<LayerRecord> getWindowLayers() {
  static const LayerRecord kRecords[] = {
      {"AveragePooling1D", applyPooling, TakesFloats},
      {"AveragePooling2D", applyPooling, TakesFloats},
      {"AveragePooling3D", applyPooling, TakesFloats},
      {"Conv1D", applyConvolution, TakesFloats, listConvolutionWeights},
      {"Conv1DTranspose", applyTransposed, TakesFloats, listConvolutionWeights},
      {"Conv2D", applyConvolution, TakesFloats, listConvolutionWeights},
      {"Conv2DTranspose", applyTransposed, TakesFloats, listConvolutionWeights},
      {"Conv3D", applyConvolution, TakesFloats, listConvolutionWeights},
      {"Conv3DTranspose", applyTransposed, TakesFloats, listConvolutionWeights},
      {"DepthwiseConv1D", applyDepthwise, TakesFloats, listConvolutionWeights},
      {"DepthwiseConv2D", applyDepthwise, TakesFloats, listConvolutionWeights},
      {"GlobalAveragePooling1D", applyGlobalPooling, TakesFloats},
      {"GlobalAveragePooling2D", applyGlobalPooling, TakesFloats},
      {"GlobalAveragePooling3D", applyGlobalPooling, TakesFloats},
      {"GlobalMaxPooling1D", applyGlobalPooling, TakesFloats},
      {"GlobalMaxPooling2D", applyGlobalPooling, TakesFloats},
      {"GlobalMaxPooling3D", applyGlobalPooling, TakesFloats},
      {"MaxPooling1D", applyPooling, TakesFloats},
      {"MaxPooling2D", applyPooling, TakesFloats},
      {"MaxPooling3D", applyPooling, TakesFloats},
      {"SeparableConv1D", applySeparable, TakesFloats, listSeparableWeights},
      {"SeparableConv2D", applySeparable, TakesFloats, listSeparableWeights},
  };
  return kRecords;
}

} // namespace sluice::keras
