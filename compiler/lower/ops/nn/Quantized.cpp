// The eight-bit arithmetic of TensorFlow 1. Each tensor comes with its range, in the mode MIN_FIRST. Where a
// result depends on the precision of a step, that is TensorFlow's.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Algebra.h"
#include "compiler/lower/ops/nn/Levels.h"
#include "compiler/lower/ops/nn/Windows.h"
#include "compiler/lower/ops/sparse/Groups.h"

using namespace mlir;

namespace sluice::lower {

static Tensor toDouble(Tensor x) { return x.to(x.getEmitter().builder.getF64Type()); }

namespace {
struct Quantized {
  /// The range with one more step. Zero lies halfway between two levels of a symmetric range, so the way in
  /// which this is rounded shows.
  Tensor getExtent() const {
    return toDouble(range.high - range.low) * ((levels.span() + 1) / levels.span());
  }

  /// Without limits, as an i64.
  Tensor findLevel(Tensor x) const {
    Tensor scale = (levels.span() + 1) / getExtent();
    Tensor steps = roundAway(toDouble(x) * scale) - roundAway(toDouble(range.low) * scale);
    return (where(range.low == range.high, 0, steps) + levels.first).toIndex();
  }
  Tensor findLevel(double number) const { return findLevel(range.low.scalar(number)); }
  Tensor clampLevel(Tensor level) const { return max(min(level, levels.last), levels.first); }

  /// More exact than `decode`.
  Tensor getValueOf(Tensor level) const {
    Tensor step = getExtent() / (levels.span() + 1);
    Tensor narrowStep = step.to(range.low.element());
    Tensor value =
        toDouble(roundAway(range.low / narrowStep) * narrowStep) + (toDouble(level) - levels.first) * step;
    return where(range.low == range.high, range.low, value.to(range.low.element()));
  }

  Tensor decode() const { return decodeMinFirst(stored.to(range.low.element()), range, levels); }
  Tensor getStep() const { return (range.high - range.low) / levels.span(); }
  Results with(Tensor result) const { return {result, range.low, range.high}; }

  Tensor stored;
  Range range;
  Levels levels;
};
} // namespace

static Tensor getLimit(Node &node, size_t input) {
  return flatten(node.input(input)).withShape(Size(1), "the number of limits and 1").reshape({});
}

static Quantized getQuantized(Node &node, size_t input, size_t low, size_t high) {
  return {node.input(input),
          {getLimit(node, low), getLimit(node, high)},
          Levels::of(node.emit, node.input(input).element())};
}

/// The first input of an op whose last two are its range.
static Quantized getOnly(Node &node) {
  return getQuantized(node, 0, node.inputs().size() - 2, node.inputs().size() - 1);
}

static std::array<Quantized, 2> getPair(Node &node) {
  return {getQuantized(node, 0, 2, 3), getQuantized(node, 1, 4, 5)};
}

/// What the node's result will be, without its elements.
static Quantized describeResult(Node &node, const Range &range) {
  return {{}, range, Levels::of(node.emit, node.outputType())};
}

/// `multiply` gets the operands as integers in which 0 is zero.
static Results lowerProduct(Node &node, llvm::function_ref<Results(ArrayRef<Tensor>)> multiply) {
  auto [a, b] = getPair(node);
  if (!node.outputType().isSignlessInteger(32))
    return node.fail("its result must be qint32");
  auto centre = [&](const Quantized &x) {
    if (node.getOp() != "QuantizedConv2D")
      node.emit.requireAll(x.range.low < x.range.high, "a range must end above its start");
    return x.stored.to(node.outputType()) - x.findLevel(0).to(node.outputType());
  };
  Results results = multiply({centre(a), centre(b)});
  Levels levels = Levels::of(node.emit, node.outputType());
  Tensor step = a.getStep() * b.getStep();
  results.append({step * levels.first, step * levels.last});
  return results;
}

static Results lowerMul(Node &node) {
  return lowerProduct(node, [](ArrayRef<Tensor> factors) { return factors[0] * factors[1]; });
}

static Results lowerQuantizedMatMul(Node &node) {
  if (!node.hasRank(0, 2) || !node.hasRank(1, 2))
    return {};
  return lowerProduct(node, [&](ArrayRef<Tensor> factors) {
    return matmul(factors[0], node.flag("transpose_a"), factors[1], node.flag("transpose_b"));
  });
}

static Results lowerQuantizedConv(Node &node) {
  if (!node.hasRank(0, 4) || !node.hasRank(1, 4))
    return {};
  return lowerProduct(node, [&](ArrayRef<Tensor> factors) {
    return convolution(factors[0], factors[1], readWindowOptions(node));
  });
}

/// A range around zero that holds both operands `headroom` times.
static Range getRangeOfSum(const Quantized &a, const Quantized &b, double headroom) {
  Tensor reach = max(max(a.range.high, b.range.high), -min(a.range.low, b.range.low)) * headroom;
  return {-reach, reach};
}

static Results lowerBiasAdd(Node &node) {
  auto [x, bias] = getPair(node);
  if (!node.hasRankAtLeast(0, 2) || !node.hasRank(1, 1))
    return {};
  bias.stored = bias.stored.withShape(x.stored.size(-1), "the numbers of biases and channels");
  Quantized sum = describeResult(node, getRangeOfSum(x, bias, 1 << 17));
  auto convert = [&](const Quantized &term) {
    return encodeMinFirst(term.decode(), sum.range, sum.levels).toIndex();
  };
  return sum.with((convert(x) + convert(bias) + sum.clampLevel(sum.findLevel(0))).to(node.outputType()));
}

/// One operand that is a single element is converted as it is, and any other by the distance of two levels.
static Results lowerAdd(Node &node) {
  auto [a, b] = getPair(node);
  Quantized sum = describeResult(node, getRangeOfSum(a, b, 1 << 14));
  auto convert = [&](const Quantized &term, Condition isSingle) {
    auto findNewLevel = [&](Tensor level) { return sum.findLevel(term.getValueOf(level)); };
    Tensor start = findNewLevel(node.emit.integer(0));
    Tensor spaced = start + term.stored.toIndex() * (findNewLevel(node.emit.integer(1)) - start);
    return sum.clampLevel(
        where(node.emit.integer(select(isSingle, 1, 0)) == 1, findNewLevel(term.stored), spaced));
  };
  Tensor levels = convert(a, isEqual(a.stored.count(), 1)) +
                  convert(b, isUnequal(a.stored.count(), 1) && isEqual(b.stored.count(), 1));
  return sum.with(sum.clampLevel(levels).to(node.outputType()));
}

static Results lowerRelu(Node &node) {
  Quantized x = getOnly(node);
  auto getLevel = [&](double number) { return x.clampLevel(x.findLevel(number)).to(x.stored.element()); };
  Tensor y = max(x.stored, getLevel(0));
  return x.with(node.getOp() == "QuantizedRelu6" ? min(y, getLevel(6)) : y);
}

static Results lowerQuantizedMaxPool(Node &node) {
  Tensor y =
      node.hasRank(0, 4) ? maxPool(node.input(0), node.integers("ksize"), readWindowOptions(node)) : Tensor();
  return y ? getOnly(node).with(y) : Results();
}

static Results lowerAvgPool(Node &node) {
  Tensor x = node.input(0).to(node.emit.builder.getI32Type());
  Tensor y = node.hasRank(0, 4) ? averagePool(x, node.integers("ksize"), readWindowOptions(node)) : Tensor();
  return y ? getOnly(node).with(y.to(node.outputType())) : Results();
}

static Results lowerReshape(Node &node) {
  std::optional<Shape> shape = node.sizes(1);
  if (!shape)
    return {};
  Tensor y = reshapeInferring(node.input(0), *shape);
  return getOnly(node).with(y);
}

static Results lowerConcat(Node &node) {
  size_t count = node.inputs().size() / 3;
  std::optional<int64_t> axis = count > 0 ? node.axis(0, node.input(1).rank()) : std::nullopt;
  if (!axis || !llvm::all_of(llvm::seq(count),
                             [&](size_t part) { return node.hasRank(1 + part, node.input(1).rank()); }))
    return node.fail("it needs an input");
  auto parts = llvm::map_to_vector(llvm::seq<size_t>(1, count + 1), [&](size_t input) {
    return getQuantized(node, input, count + input, 2 * count + input);
  });
  Range range = {min(parts.front().range.low, 0), parts.front().range.high};
  for (const Quantized &part : parts)
    range = {min(range.low, part.range.low), max(range.high, part.range.high)};
  auto convert = [&](const Quantized &part) {
    return where((part.range.low == range.low) & (part.range.high == range.high), part.stored,
                 encodeMinFirst(part.decode(), range, part.levels).to(node.outputType()));
  };
  return describeResult(node, range).with(concat(llvm::map_to_vector(parts, convert), *axis));
}

/// From qint32 to quint8, in fixed point with 16 bits of fraction.
static Results narrow(Node &node, const Quantized &x, const Range &range) {
  if (!x.stored.element().isSignlessInteger(32) || !node.outputType().isUnsignedInteger(8))
    return node.fail("it turns qint32 into quint8");
  constexpr double kOne = 1 << 16;
  Tensor width = range.high - range.low;
  Tensor middle = (x.range.low + x.range.high) * 0.5;
  Tensor scale = (255 * kOne * toDouble(x.range.high - x.range.low) / toDouble(width)).toIndex();
  Tensor offset = (middle * divideWidely(255, width) * kOne).toIndex() -
                  roundAway(kOne * (toDouble(range.low) * 255) / toDouble(width)).toIndex();
  Tensor fixed = map(Function::Shr, {x.stored.toIndex() * scale, 32}) + offset + kOne / 2;
  Quantized result = describeResult(node, range);
  return result.with(
      result.clampLevel(where(width == 0, 0, map(Function::Shr, {fixed, 16}))).to(node.outputType()));
}

static Results lowerRequantize(Node &node) {
  Range range = {getLimit(node, 3), getLimit(node, 4)};
  node.emit.requireAll((range.low <= 0) & (range.low <= range.high),
                       "the requested range must start at or below 0, and not end below its start");
  return narrow(node, getQuantized(node, 0, 1, 2), range);
}

/// That of the elements and zero.
static Range findUsedRange(const Quantized &x) {
  return {min(x.getValueOf(x.stored.reduceAll(Function::Min)), 0),
          x.getValueOf(x.stored.reduceAll(Function::Max))};
}

static Results lowerUsedRange(Node &node) {
  auto [low, high] = findUsedRange(getOnly(node));
  return {low, high};
}

static Results lowerShrinkRange(Node &node) {
  Quantized x = getOnly(node);
  return narrow(node, x, findUsedRange(x));
}

ArrayRef<OpRecord> getQuantizedOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kExact = "The sums are exact, and slower than those of float32";
  static constexpr OpRecord kOps[] = {
      {"QuantizeDownAndShrinkRange", lowerShrinkRange},
      {"QuantizedAdd", lowerAdd},
      {"QuantizedAvgPool", lowerAvgPool, Heavy},
      {"QuantizedBiasAdd", lowerBiasAdd},
      {"QuantizedConcat", lowerConcat, {}, "The axis must be constant"},
      {"QuantizedConv2D", lowerQuantizedConv, Heavy, kExact},
      {"QuantizedMatMul", lowerQuantizedMatMul, Heavy, kExact},
      {"QuantizedMaxPool", lowerQuantizedMaxPool, Heavy},
      {"QuantizedMul", lowerMul},
      {"QuantizedRelu", lowerRelu},
      {"QuantizedRelu6", lowerRelu},
      {"QuantizedReshape", lowerReshape},
      {"RequantizationRange", lowerUsedRange},
      {"Requantize", lowerRequantize},
  };
  return kOps;
}

} // namespace sluice::lower
