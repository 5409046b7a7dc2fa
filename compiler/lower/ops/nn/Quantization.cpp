// Rounding floats to a few evenly spaced levels, and back.
#include "compiler/lower/ops/nn/Levels.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "compiler/prim/builder/Quantizing.h"
#include "dialects/common/ElementTypes.h"

#include <cfloat>

using namespace mlir;

namespace sluice::lower {

/// The axis along which the range varies, or -1. Empty after an error.
static std::optional<int64_t> getAxis(Node &node) {
  int64_t axis = node.has("axis") ? node.integer("axis") : -1;
  if (axis >= -1 && axis < node.input(0).rank())
    return axis;
  (void)node.fail("the axis must be -1, or below the rank of the input");
  return std::nullopt;
}

/// The inputs `first` and `first + 1`, shaped to broadcast over input 0.
static Range getRange(Node &node, size_t first, int64_t axis) {
  Tensor x = node.input(0);
  auto getLimit = [&](size_t input) {
    Tensor limit = flatten(node.input(input))
                       .withShape(axis < 0 ? 1 : x.size(axis), "the numbers of limits and of channels");
    return axis < 0 ? limit.reshape({}) : limit.alongAxis(axis, x.rank());
  };
  return {getLimit(first), getLimit(first + 1)};
}

static Axes getOtherAxes(Tensor x, int64_t axis) {
  Axes others = getAxisRange(0, x.rank());
  llvm::erase(others, axis);
  return others;
}

/// Shifts a range so that one of its levels is exactly zero.
static Range nudge(Node &node, const Range &range) {
  int64_t bits = node.integer("num_bits");
  if (bits < 2 || bits > 16)
    (void)node.fail("num_bits must be from 2 to 16");
  Levels levels = Levels::of(std::clamp<int64_t>(bits, 2, 16), /*isSigned=*/false);
  levels.first = node.flag("narrow_range") ? 1 : 0;
  Tensor step = (range.high - range.low) / levels.span();
  Tensor zero = roundAway(min(max(levels.first - range.low / step, levels.first), levels.last));
  return {(levels.first - zero) * step, (levels.last - zero) * step};
}

static Tensor passWithin(Tensor gradient, Tensor x, const Range &range) {
  return gradient * ((x >= range.low) & (x <= range.high)).to(x.element());
}

/// Input 1, if it has the shape of the gradient in input 0. Else null.
static Tensor getDifferentiated(Node &node) {
  if (!node.hasRank(1, node.input(0).rank()))
    return {};
  return node.input(1).withShape(node.input(0).shape(), "the sizes of the input and its gradient");
}

static Results lowerFakeQuantArgsGradient(Node &node) {
  Tensor x = getDifferentiated(node);
  if (!x || node.real("min") >= node.real("max"))
    return node.fail("min must be less than max");
  return passWithin(node.input(0), x, nudge(node, {x.scalar(node.real("min")), x.scalar(node.real("max"))}));
}

/// A range from 0 to 0 has not been learnt yet, and passes all gradients.
template <bool isPerChannel>
static Results lowerFakeQuantVarsGradient(Node &node) {
  Tensor x = getDifferentiated(node);
  if (!x || !node.hasRankAtLeast(1, isPerChannel) || !node.hasRank(2, isPerChannel) ||
      !node.hasRank(3, isPerChannel))
    return {};
  int64_t axis = isPerChannel ? x.rank() - 1 : -1;
  Tensor gradient = node.input(0);
  Range given = getRange(node, 2, axis);
  Range nudged = nudge(node, given);
  Tensor isSet = (given.low != 0) | (given.high != 0);
  auto sumWhere = [&](Tensor isOutside) {
    return where(isSet, gradient * isOutside.to(x.element()), 0).reduce(Function::Add, getOtherAxes(x, axis));
  };
  return {where(isSet, passWithin(gradient, x, nudged), gradient), sumWhere(x < nudged.low),
          sumWhere(x > nudged.high)};
}

/// The largest factor that keeps one end of a range at or inside its level.
static Tensor getScaleLimit(Tensor level, Tensor end) {
  return where(level * end > 0, level / end, end.element().isF64() ? DBL_MAX : FLT_MAX);
}

/// The first and the last level of the `QuantizeAndDequantize` ops, whose third version has the number of
/// bits as an input.
static Range getSymmetricLevels(Node &node) {
  Emitter &emit = node.emit;
  bool isSigned = node.flag("signed_input");
  Size bits = node.has("num_bits") ? node.integer("num_bits") : node.size(3).value_or(0);
  emit.require(bits > 0 && bits < (isSigned ? 62 : 63), "num_bits is out of range: {}", bits);
  Tensor count = map(Function::Shl, {1, emit.integer(bits - (isSigned ? 1 : 0))});
  Tensor first = isSigned ? (node.flag("narrow_range") ? 1 : 0) - count : count.scalar(0.0);
  return {first.to(node.input(0).element()), (count - 1).to(node.input(0).element())};
}

/// A NaN does not spoil the scale of the other elements.
static Range measureRange(Tensor x, int64_t axis) {
  return {where(x < INFINITY, x, INFINITY).reduce(Function::Min, getOtherAxes(x, axis), /*keep=*/true),
          where(x > -INFINITY, x, -INFINITY).reduce(Function::Max, getOtherAxes(x, axis), /*keep=*/true)};
}

static Results lowerQuantizeAndDequantize(Node &node) {
  Tensor x = node.input(0);
  std::optional<int64_t> axis = getAxis(node);
  bool isFirstVersion = node.inputs().size() == 1;
  StringRef rounding = node.has("round_mode") ? node.text("round_mode") : "HALF_TO_EVEN";
  if (!axis || !x.isReal() || (rounding != "HALF_TO_EVEN" && rounding != "HALF_UP"))
    return node.fail("it needs floats, and a round_mode of HALF_TO_EVEN or HALF_UP");

  Range range;
  if (!node.flag("range_given"))
    range = measureRange(x, *axis);
  else if (isFirstVersion)
    range = {x.scalar(node.real("input_min")), x.scalar(node.real("input_max"))};
  else
    range = getRange(node, 1, *axis);
  if (node.flag("range_given") && *axis < 0)
    node.emit.requireAll(range.low <= range.high, "the range must not end below its start");

  // The end that allows the smaller scale stays, and the other one moves out to its level.
  Range levels = getSymmetricLevels(node);
  Tensor lowLimit = getScaleLimit(levels.low, range.low);
  Tensor highLimit = getScaleLimit(levels.high, range.high);
  Tensor keepsLow = lowLimit < highLimit;
  Tensor step = where(keepsLow, range.low / levels.low, range.high / levels.high);
  if (node.flag("range_given"))
    x = clampTo(
        x, {where(keepsLow, range.low, levels.low * step), where(keepsLow, levels.high * step, range.high)});
  Tensor scaled = x * where(keepsLow, lowLimit, highLimit);
  Tensor y = scaleLevels(rounding == "HALF_UP" ? floor(scaled + 0.5) : map(Function::Round, {scaled}), step);
  // Only the last version keeps the gradient from the elements outside the range.
  x = node.input(0);
  return withRule(Rule::Through, y,
                  node.getOp() == "QuantizeAndDequantizeV4" ? passWithin(x, x, getRange(node, 1, *axis)) : x);
}

static Results lowerQuantizeAndDequantizeGrad(Node &node) {
  Tensor x = getDifferentiated(node);
  std::optional<int64_t> axis = getAxis(node);
  if (!x || !axis)
    return {};
  Tensor zeros = zerosOf(x, *axis < 0 ? Shape() : Shape{x.size(*axis)});
  return {passWithin(node.input(0), x, getRange(node, 2, *axis)), zeros, zeros};
}

/// Those of a quantized type in the node's mode. Empty after an error.
static std::optional<Levels> getStoredLevels(Node &node, Type stored) {
  StringRef mode = node.text("mode");
  if (mode != "MIN_COMBINED" && mode != "MIN_FIRST" && mode != "SCALED")
    (void)node.fail("the mode must be MIN_COMBINED, MIN_FIRST or SCALED");
  Levels levels = Levels::of(node.emit, stored);
  levels.first += mode == "SCALED" && node.flag("narrow_range") ? 1 : 0;
  return node.emit.hasFailed() ? std::nullopt : std::optional(levels);
}

static Results lowerQuantize(Node &node) {
  std::optional<int64_t> axis = getAxis(node);
  std::optional<Levels> levels = getStoredLevels(node, node.outputType());
  if (!axis || !levels)
    return {};
  StringRef mode = node.text("mode");
  bool roundsToEven = node.text("round_mode") == "HALF_TO_EVEN";
  if ((roundsToEven && mode != "SCALED") || (mode == "MIN_FIRST" && *axis >= 0))
    return node.fail("only the mode SCALED rounds to even, and MIN_FIRST takes no axis");

  Tensor x = node.input(0);
  Range given = getRange(node, 1, *axis);
  node.emit.requireAll((given.high < given.low) == 0, "the range must not end below its start");
  Tensor leastWidth = max(max(abs(given.low), abs(given.high)), 1) * node.real("ensure_minimum_range");
  Range range = {min(given.low, 0), max(max(given.high, min(given.low, 0) + leastWidth), 0)};
  Tensor level;
  if (mode == "MIN_COMBINED") {
    Tensor scaled = (clampTo(x, range) - range.low) * divideWidely(levels->span(), range.high - range.low);
    level = levels->first < 0 ? roundAway(scaled + levels->first) : floor(scaled + 0.5);
  } else if (mode == "MIN_FIRST") {
    level = encodeMinFirst(x, range, *levels);
  } else {
    Tensor scale = min(getScaleLimit(x.scalar(levels->first), range.low),
                       getScaleLimit(x.scalar(levels->last), range.high));
    range = {levels->first / scale, levels->last / scale};
    Tensor scaled = clampTo(x, range) * scale;
    level = roundsToEven ? map(Function::Round, {scaled}) : roundAway(scaled);
  }
  // Rounding can carry a float past the last qint32, where TensorFlow wraps it around.
  if (node.outputType().isInteger(32))
    level = level.toIndex();
  // TensorFlow gives the limits of a single channel as scalars too.
  Shape limits = *axis < 0 || x.size(*axis) == 1 ? Shape() : Shape{x.size(*axis)};
  return {level.to(node.outputType()), range.low.reshape(limits), range.high.reshape(limits)};
}

static Results lowerDequantize(Node &node) {
  std::optional<int64_t> axis = getAxis(node);
  std::optional<Levels> levels = getStoredLevels(node, node.input(0).element());
  if (!axis || !levels)
    return {};
  auto [low, high] = getRange(node, 1, *axis);
  Tensor level = node.input(0).to(low.element());
  if (node.text("mode") == "SCALED")
    return scaleLevels(level, node.input(0).element().isUnsignedInteger()
                                  ? high / levels->last
                                  : max(low / levels->first, high / levels->last));
  if (node.text("mode") == "MIN_FIRST")
    return decodeMinFirst(level, {low, high}, *levels);
  return scaleLevels(level - levels->first, divideWidely(high - low, levels->span()), low);
}

/// The scales in input 1 or the zero points in input 2, shaped to broadcast over input 0. Null after an
/// error.
static Tensor getUniformParameter(Node &node, size_t input) {
  Tensor x = node.input(0);
  int64_t axis = node.integer("quantization_axis");
  if (axis < -1 || axis >= x.rank())
    (void)node.fail("quantization_axis must be -1, or below the rank of the input");
  if (node.emit.hasFailed() || !node.hasRank(input, axis < 0 ? 0 : 1))
    return {};
  Tensor parameter = node.input(input);
  return axis < 0 ? parameter
                  : parameter.withShape(x.size(axis), "the numbers of parameters and of channels")
                        .alongAxis(axis, x.rank());
}

static Results lowerUniformQuantize(Node &node) {
  Tensor scales = getUniformParameter(node, 1);
  Tensor zeros = getUniformParameter(node, 2);
  if (!scales || !zeros || !node.input(0).element().isF32())
    return node.fail("it takes float32");
  node.emit.requireAll(scales > 0, "the scales must be positive");
  // The extreme keeps the product from fusing with the sum, which decides about ties.
  Tensor steps = floor(min(node.input(0) * (1 / scales), FLT_MAX) + 0.5).to(node.emit.builder.getF64Type());
  auto getLimit = [&](StringRef name) { return static_cast<double>(node.integer(name)); };
  return min(max(steps + zeros.to(steps.element()), getLimit("quantization_min_val")),
             getLimit("quantization_max_val"))
      .to(node.outputType());
}

static Results lowerUniformDequantize(Node &node) {
  Tensor scales = getUniformParameter(node, 1);
  Tensor zeros = getUniformParameter(node, 2);
  if (!scales || !zeros)
    return {};
  node.emit.requireAll(scales > 0, "the scales must be positive");
  if (node.input(0).element().isInteger(8))
    return dequantize(node.input(0), scales, zeros.to(scales.element()));
  return (node.input(0).to(zeros.element()) - zeros).to(scales.element()) * scales;
}

static bool areCodes(Type element) { return element.isInteger(8) || element.isInteger(16); }

/// Weights of 16-bit floats that are trained are only converted.
static Results lowerDequantizeCodes(Node &node) {
  Tensor codes = node.input(0);
  if (areCodes(codes.element()) ||
      (isHalf(codes.element()) && codes.getValue().getDefiningOp<prim::ConstantOp>()))
    return dequantize(codes, node.input(1), node.input(2));
  return (codes.to(node.outputType()) - node.input(2)) * node.input(1);
}

static Results lowerSaturate(Node &node) {
  if (areCodes(node.outputType()))
    return saturate(node.input(0), node.input(1), node.input(2), node.outputType());
  return clampTo(map(Function::Round, {node.input(0)}), {node.input(1), node.input(2)}).to(node.outputType());
}

static Results lowerRoundRows(Node &node) {
  int64_t rowRank = node.integer("row_rank");
  if (rowRank < 1 || rowRank > node.input(0).rank())
    return node.fail("the input has too few axes");
  return withRule(Rule::Through, roundRows(node.input(0), rowRank), node.input(0));
}

ArrayRef<OpRecord> getQuantizationOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kStored =
      "A quantized tensor is fed and fetched as the integers that store it";
  static constexpr OpRecord kOps[] = {
      {"Dequantize", lowerDequantize, Widened, kStored},
      {"FakeQuantWithMinMaxArgsGradient", lowerFakeQuantArgsGradient},
      {"FakeQuantWithMinMaxVarsGradient", lowerFakeQuantVarsGradient<false>},
      {"FakeQuantWithMinMaxVarsPerChannelGradient", lowerFakeQuantVarsGradient<true>},
      {"QuantizeAndDequantize", lowerQuantizeAndDequantize, Widened},
      {"QuantizeAndDequantizeV2", lowerQuantizeAndDequantize, Widened},
      {"QuantizeAndDequantizeV3", lowerQuantizeAndDequantize, Widened},
      {"QuantizeAndDequantizeV4", lowerQuantizeAndDequantize, Widened},
      {"QuantizeAndDequantizeV4Grad", lowerQuantizeAndDequantizeGrad, Widened},
      {"QuantizeV2", lowerQuantize, {}, kStored},
      {"UniformDequantize", lowerUniformDequantize, Trait::KeepsRank},
      {"UniformQuantize", lowerUniformQuantize, Trait::KeepsRank},
      {"_Dequantize", lowerDequantizeCodes, KeepsRank | Internal},
      {"_RoundRows", lowerRoundRows, KeepsRank | Internal},
      {"_Saturate", lowerSaturate, KeepsRank | Internal},
  };
  return kOps;
}

} // namespace sluice::lower
