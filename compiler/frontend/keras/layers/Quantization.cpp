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
  Tensor rounded = clip(emit("Rint", {x * scale}), least, most) / scale;
  return changeInTraining(call, rounded, [&] { return x + emit("StopGradient", {rounded - x}); });
}

/// The low half of a byte comes first.
Tensor Quantization::unpack(Call &call, Tensor stored, int64_t axis, const Operand &length) const {
  if (mode == "int8")
    return stored;
  if (!isInt4())
    return call.fail("of the ways to quantise, only int8 and int4 are supported");
  Tensor low = emit("RightShift", {emit("LeftShift", {stored, 4.0}), 4.0});
  Tensor pairs =
      emit("Pack", {low, emit("RightShift", {stored, 4.0})}, {{"axis", axis < 0 ? axis : axis + 1}});
  Tensor rank = emit("Rank", {stored});
  Tensor isPacked = emit("Equal", {countTo(rank), emit("FloorMod", {axis, rank})});
  Tensor shape = emit("Shape", {stored});
  return slice(reshape(pairs, emit("SelectV2", {isPacked, shape * 2.0, shape})), axis, 0, length);
}

/// A channel's scale is a divisor, and a group's is a factor.
Tensor Quantization::dequantize(Tensor codes, Tensor scales, Tensor zeros, int64_t axis) const {
  Tensor steps = convert(codes, scales.element());
  if (groupSize <= 0)
    return steps / (axis == 0 ? scales : expand(scales, -1));
  Tensor groups = emit("FloorDiv", {countTo(getSize(codes, axis)), groupSize});
  return (steps - emit("GatherV2", {convert(zeros, scales.element()), groups, axis})) *
         emit("GatherV2", {scales, groups, axis});
}

} // namespace sluice::keras
