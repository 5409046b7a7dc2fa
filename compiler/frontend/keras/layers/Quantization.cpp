#include "compiler/frontend/keras/layers/Quantization.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

Quantization::Quantization(Config layerConfig) : options(layerConfig["quantization_config"]) {
  Config policy = layerConfig["dtype"];
  // The policy may be only a name, such as `int8_from_float32`.
  StringRef name = policy["config"]["name"].orElse(policy).text();
  StringRef given = policy["config"]["mode"].text(name.contains("_from_") ? name.split("_from_").first : "");
  mode = given.split('/').first;
  packsColumns = llvm::to_integer(given.split('/').second, groupSize, 10);
}

Weights Quantization::addScales(Weights weights) const {
  if (!*this)
    return weights;
  std::string name = weights.front().name;
  weights.front().isTrainable = false;
  weights.push_back({name + "_scale", /*isTrainable=*/false});
  if (groupSize > 0)
    weights.insert(weights.end(),
                   {{name + "_zero", /*isTrainable=*/false}, {"g_idx", /*isTrainable=*/false}});
  return weights;
}

Tensor Quantization::roundInput(Call &call, Tensor x, const Integers &axes) const {
  Config quantizer = options["config"]["activation_quantizer"];
  if (options ? !quantizer : packsColumns)
    return x;
  if (quantizer && quantizer["class_name"].text() != "AbsMaxQuantizer")
    return call.fail("the quantiser of its input is not one of Keras's own");
  double least = quantizer["config"]["value_range"][0].number(-INT8_MAX);
  double most = quantizer["config"]["value_range"][1].number(INT8_MAX);
  Tensor peak = reduce("Max", emit("Abs", {x}), axes, /*keepsAxes=*/true);
  Tensor scale = emit("RealDiv", {most, peak + quantizer["config"]["epsilon"].number(1e-7)});
  Tensor codes = saturate(x * scale, least, most, call.writer.builder.getI8Type());
  Tensor rounded = frontend::dequantize(codes, emit("Reciprocal", {scale}));
  return changeInTraining(call, rounded, [&] { return x + emit("StopGradient", {rounded - x}); });
}

/// The low half of a byte comes first.
Tensor Quantization::unpack(Call &call, Tensor stored, int64_t axis, const Operand &length) const {
  if (mode == "int8")
    return stored;
  if (!isInt4())
    return call.fail("of the ways to quantise, only int8 and int4 are supported");
  Tensor low = emit("RightShift", {emit("LeftShift", {stored, 4.0}), 4.0});
  Tensor pairs = emit("Pack", {low, emit("RightShift", {stored, 4.0})}, {{"axis", axis + 1}});
  Tensor isPacked = emit("Equal", {countTo(emit("Rank", {stored})), axis});
  Tensor shape = emit("Shape", {stored});
  return slice(reshape(pairs, emit("SelectV2", {isPacked, shape * 2.0, shape})), axis, 0, length);
}

/// A channel's scale is a divisor, and a group's is a factor. The last group may be short.
Tensor Quantization::dequantize(Tensor codes, Tensor scales, Tensor zeros, int64_t axis) const {
  if (groupSize <= 0)
    return frontend::dequantize(codes, emit("Reciprocal", {axis == 0 ? scales : expand(scales, 1)}));
  Tensor length = getSize(codes, axis);
  Tensor groups = getSize(scales, axis);
  Tensor missing = groups * static_cast<double>(groupSize) - length;
  Tensor whole = pad(codes, axis == 0 ? listSizes({0, missing, 0, 0}) : listSizes({0, 0, 0, missing}));
  Tensor grouped =
      reshape(whole, axis == 0 ? listSizes({groups, groupSize, -1}) : listSizes({-1, groups, groupSize}));
  Tensor reals = frontend::dequantize(grouped, expand(scales, axis + 1), expand(toFloat32(zeros), axis + 1));
  return slice(reshape(reals, emit("Shape", {whole})), axis, 0, length);
}

} // namespace sluice::keras
