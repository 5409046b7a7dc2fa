// Convolutions, pooling, dense layers and activations.
#include "compiler/frontend/tflite/Operators.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::tflite {

static StringRef getPadding(const SubgraphConverter &op) { return op.flag("is_valid") ? "VALID" : "SAME"; }

/// The options `NAME_d`, `NAME_h` and `NAME_w`, as a list with an item for each axis of the data.
static Integers getWindowOption(const SubgraphConverter &op, StringRef name) {
  Integers sizes = {1};
  for (StringRef axis : {"_d", "_h", "_w"})
    if (std::string option = (name + axis).str(); op.options.get(option))
      sizes.push_back(op.integer(option));
  sizes.push_back(1);
  return sizes;
}

static SmallVector<Setting> getWindowSettings(const SubgraphConverter &op) {
  SmallVector<Setting> settings = {{"strides", getWindowOption(op, "stride")}, {"padding", getPadding(op)}};
  if (op.options.get("dilation_w"))
    settings.push_back({"dilations", getWindowOption(op, "dilation")});
  if (op.options.get("size_w"))
    settings.push_back({"ksize", getWindowOption(op, "size")});
  return settings;
}

static Tensors convertConv2D(SubgraphConverter &op) {
  Tensor filter = transpose(op.real(1), Integers{1, 2, 3, 0});
  Tensor images = op.roundFactor(op.real(0), /*rowRank=*/3);
  return {op.activate(op.addBias(emit("Conv2D", {images, filter}, getWindowSettings(op)), 2, 0, 1))};
}

/// The option for the multiplier is not to be trusted, so the shapes decide.
static Tensors convertDepthwise(SubgraphConverter &op) {
  Tensor x = op.real(0);
  Tensor stored = op.real(1);
  Tensor filter = reshape(stored, listSizes({getSize(stored, 1), getSize(stored, 2), getSize(x, 3), -1}));
  return {
      op.activate(op.addBias(emit("DepthwiseConv2dNative", {x, filter}, getWindowSettings(op)), 2, 0, 1))};
}

static Tensors convertTransposeConv(SubgraphConverter &op) {
  Tensor filter = transpose(op.real(1), Integers{1, 2, 0, 3});
  Tensor sum = emit("Conv2DBackpropInput", {op.stored(0), filter, op.real(2)}, getWindowSettings(op));
  return {op.activate(op.addBias(sum, 3, 2, 1))};
}

static Tensors convertConv3D(SubgraphConverter &op) {
  return {op.activate(op.addBias(emit("Conv3D", {op.real(0), op.real(1)}, getWindowSettings(op)), 2, 0, 1))};
}

static Tensors convertTransposeConv3D(SubgraphConverter &op) {
  Tensor sum = emit("Conv3DBackpropInputV2", {op.stored(0), op.real(1), op.real(2)}, getWindowSettings(op));
  return {op.activate(op.addBias(sum, 3, 2, 1))};
}

static Tensors convertFullyConnected(SubgraphConverter &op) {
  if (op.flag("weights_format"))
    return {op.writer.fail("shuffled weights are not supported")};
  Tensor weights = op.real(1);
  Tensor x = op.real(0);
  x = op.roundFactor(op.flag("keep_num_dims") ? x : reshape(x, listSizes({-1, getSize(weights, 1)})));
  if (op.flag("keep_num_dims") && op.inputInfo(0).shape.size() == 1)
    return {op.activate(op.addBias(reshape(project(expand(x, 0), weights, true), Integers{-1}), 2, 0, 1))};
  return {op.activate(op.addBias(project(x, weights, /*isTransposed=*/true), 2, 0, 1))};
}

/// A mean of integers often lies halfway between two, and is then rounded away from zero.
static Tensors convertAveragePool(SubgraphConverter &op) {
  // A little more than a half makes up for the error of the division.
  static constexpr double kHalf = 0.5001;
  if (!op.inputInfo(0).isQuantized())
    return {op.activate(emit("AvgPool", {op.real(0)}, getWindowSettings(op)))};
  Tensor mean = emit("AvgPool", {frontend::dequantize(op.stored(0))}, getWindowSettings(op));
  Tensor rounded = emit("Sign", {mean}) * emit("Floor", {emit("Abs", {mean}) + kHalf});
  return {op.activate(dequantize(rounded, op.inputInfo(0)))};
}

static Tensors convertBatchMatMul(SubgraphConverter &op) {
  return {emit("BatchMatMulV2", {op.flag("adj_x") ? op.real(0) : op.roundFactor(op.real(0)), op.real(1)},
               {{"adj_x", op.flag("adj_x")}, {"adj_y", op.flag("adj_y")}})};
}

static Tensors convertMaxPool(SubgraphConverter &op) {
  return {op.activate(emit("MaxPool", {op.real(0)}, getWindowSettings(op)))};
}

static Tensors convertL2Pool(SubgraphConverter &op) {
  return {
      op.activate(emit("Sqrt", {emit("AvgPool", {emit("Square", {op.real(0)})}, getWindowSettings(op))}))};
}

static Tensors convertL2Normalization(SubgraphConverter &op) {
  static constexpr double kLeastNorm = 1e-6;
  Tensor x = op.real(0);
  Tensor norm = emit("Sqrt", {reduce("Sum", x * x, -1, /*keepsAxes=*/true)});
  return {op.activate(x / emit("Maximum", {norm, kLeastNorm}))};
}

static Tensors convertSoftmax(SubgraphConverter &op) {
  return {emit("Softmax", {op.real(0) * op.number("beta")})};
}

static Tensors convertPrelu(SubgraphConverter &op) {
  Tensor x = op.real(0);
  return {emit("SelectV2", {emit("GreaterEqual", {x, 0.0}), x, x * op.real(1)})};
}

static Tensors convertHardSwish(SubgraphConverter &op) {
  Tensor x = op.real(0);
  return {x * hardSigmoid(x)};
}

static Tensors convertGelu(SubgraphConverter &op) { return {gelu(op.real(0), op.flag("approximate"))}; }
static Tensors convertReluN1To1(SubgraphConverter &op) { return {clip(op.real(0), -1, 1)}; }
static Tensors convertRelu0To1(SubgraphConverter &op) { return {clip(op.real(0), 0, 1)}; }

ArrayRef<OperatorRecord> getNetworkOperators() {
  static constexpr StringLiteral kPool =
      "is_valid:byte stride_w:int stride_h:int size_w:int size_h:int activation:byte";
  static constexpr StringLiteral kConv3D =
      "is_valid:byte stride_d:int stride_w:int stride_h:int activation:byte "
      "dilation_d:int=1 dilation_w:int=1 dilation_h:int=1";
  static const OperatorRecord kRecords[] = {
      {1, "AVERAGE_POOL_2D", kPool, convertAveragePool},
      {3, "CONV_2D",
       "is_valid:byte stride_w:int stride_h:int activation:byte dilation_w:int=1 dilation_h:int=1",
       convertConv2D},
      {4, "DEPTHWISE_CONV_2D",
       "is_valid:byte stride_w:int stride_h:int multiplier:int activation:byte dilation_w:int=1 "
       "dilation_h:int=1",
       convertDepthwise},
      {9, "FULLY_CONNECTED", "activation:byte weights_format:byte keep_num_dims:bool", convertFullyConnected},
      {11, "L2_NORMALIZATION", "activation:byte", convertL2Normalization},
      {12, "L2_POOL_2D", kPool, convertL2Pool},
      {17, "MAX_POOL_2D", kPool, convertMaxPool},
      {20, "RELU_N1_TO_1", "", convertReluN1To1},
      {25, "SOFTMAX", "beta:float", convertSoftmax},
      {54, "PRELU", "", convertPrelu},
      {67, "TRANSPOSE_CONV", "is_valid:byte stride_w:int stride_h:int activation:byte", convertTransposeConv},
      {117, "HARD_SWISH", "", convertHardSwish},
      {126, "BATCH_MATMUL", "adj_x:bool adj_y:bool", convertBatchMatMul},
      {132, "CONV_3D", kConv3D, convertConv3D},
      {141, "CONV_3D_TRANSPOSE", kConv3D, convertTransposeConv3D},
      {150, "GELU", "approximate:bool", convertGelu},
      {152, "RELU_0_TO_1", "", convertRelu0To1},
  };
  return kRecords;
}

} // namespace sluice::tflite
