// Ops that work on each element alone.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Narrow.h"
#include "compiler/lower/ops/math/Special.h"
#include "compiler/lower/ops/nn/Xla.h"
#include "compiler/lower/ops/text/Strings.h"
#include "compiler/prim/builder/Complex.h"
#include "compiler/prim/builder/Folding.h"
#include "compiler/prim/builder/Quantizing.h"
#include "compiler/prim/builder/Selu.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

#include <numbers>

using namespace mlir;

namespace sluice::lower {

template <Function function>
static Results lowerFunction(Node &node) {
  return map(function, llvm::to_vector_of<Operand>(node.inputs()));
}

template <Tensor (*formula)(Tensor)>
static Results lowerUnary(Node &node) {
  return formula(node.input(0));
}

template <Tensor (*formula)(Tensor, Tensor)>
static Results lowerBinary(Node &node) {
  return formula(node.input(0), node.input(1));
}

template <Function function>
static Results lowerRounding(Node &node) {
  Tensor x = node.input(0);
  return x.isReal() ? map(function, {x}) : x;
}

static Tensor square(Tensor x) { return x * x; }
static Tensor direction(Tensor x) {
  return isComplex(x) ? where(x == 0, 0, x / abs(x).to(x.element())) : sign(x);
}
static Tensor rsqrt(Tensor x) { return withRule(Rule::Rsqrt, 1 / sqrt(x), x); }
static Tensor elu(Tensor x) { return withRule(Rule::Elu, where(x < 0, map(Function::Expm1, {x}), x), x); }
static Tensor selu(Tensor x) {
  return withRule(Rule::Selu, kSeluScale * where(x < 0, kSeluAlpha * map(Function::Expm1, {x}), x), x);
}
static Tensor softsign(Tensor x) { return x / (abs(x) + 1); }
/// In this form neither end overflows or loses its small term.
static Tensor softplus(Tensor x) { return max(x, 0) + map(Function::Log1p, {exp(-abs(x))}); }
static Tensor isNan(Tensor x) { return x != x; }
static Tensor isInf(Tensor x) { return abs(x) == kInfinity; }
static Tensor isFinite(Tensor x) { return abs(x) < kInfinity; }
static Tensor invert(Tensor x) { return map(Function::Xor, {x, -1}); }
static Tensor zerosLike(Tensor x) { return x.zeros(); }
static Tensor onesLike(Tensor x) { return x.scalar(1.0).broadcastTo(x.shape()); }

static Tensor greater(Tensor x, Tensor y) { return x > y; }
static Tensor greaterEqual(Tensor x, Tensor y) { return x >= y; }
static Tensor squaredDifference(Tensor x, Tensor y) { return conjugate(x - y) * (x - y); }
static Tensor divNoNan(Tensor x, Tensor y) {
  return withRule(Rule::DivNoNan, where(y == 0, 0, x / y), {x, y});
}
static Tensor mulNoNan(Tensor x, Tensor y) {
  return withRule(Rule::MulNoNan, where(y == 0, 0, x * y), {x, y});
}
static Tensor xdivy(Tensor x, Tensor y) { return withRule(Rule::Xdivy, where(x == 0, x, x / y), {x, y}); }
static Tensor xlogy(Tensor x, Tensor y) {
  return withRule(Rule::Xlogy, where(x == 0, x, x * log(y)), {x, y});
}
static Tensor xlog1py(Tensor x, Tensor y) {
  return withRule(Rule::Xlogy, where(x == 0, x, x * map(Function::Log1p, {y})), {x, 1 + y});
}

/// Integer division fails on a divisor of zero, unless there is nothing to divide.
static void checkDivisor(Tensor x, Tensor y) {
  if (x.isReal() || isComplex(x))
    return;
  Emitter &emit = x.getEmitter();
  Size allNonZero = (y != 0).reduceAll(Function::Min).toSizes().front();
  Size count = product(broadcastShapes(emit, x.shape(), y.shape()));
  emit.require(isUnequal(allNonZero, 0) || isEqual(count, 0), "integer division by zero");
}

static Tensor divide(Tensor x, Tensor y) {
  checkDivisor(x, y);
  return x / y;
}

static Tensor reciprocal(Tensor x) { return divide(x.scalar(1.0), x); }

/// Here and in `floorDivide`, a quotient of 16-bit floats is rounded to that type first.
static Tensor truncateDiv(Tensor x, Tensor y) {
  Tensor quotient = divide(x, y);
  return x.isReal() ? where(quotient < 0, map(Function::Ceil, {quotient}), floor(quotient)) : quotient;
}

static Tensor truncateMod(Tensor x, Tensor y) {
  checkDivisor(x, y);
  return map(Function::Rem, {x, y});
}

/// Keeps arithmetic on shapes out of kernels, where the rest of the graph could not see its results.
static Tensor applyToSizes(Tensor x, Tensor y, Size (*formula)(Size, Size)) {
  Emitter &emit = x.getEmitter();
  if (emit.hasFailed() || !x.element().isSignlessInteger() || x.element().getIntOrFloatBitWidth() < 32 ||
      !(x.getValue().getDefiningOp<prim::FromScalarsOp>() ||
        y.getValue().getDefiningOp<prim::FromScalarsOp>()))
    return {};
  Shape shape = broadcastShapes(emit, x.shape(), y.shape());
  x = x.broadcastTo(shape);
  std::optional<Shape> dividends = emit.hasFailed() ? std::nullopt : getKnownSizes(x.getValue(), emit.sizes);
  std::optional<Shape> divisors =
      dividends ? getKnownSizes(y.broadcastTo(shape).getValue(), emit.sizes) : std::nullopt;
  if (!dividends || !divisors)
    return {};
  for (auto [dividend, divisor] : llvm::zip_equal(*dividends, *divisors)) {
    std::optional<Size> a = getExactSize(dividend, x.element());
    std::optional<Size> b = getExactSize(divisor, x.element());
    // `rows * 768 / rows` has to stay a constant, since a layer may need a static size.
    if (x.element().isInteger(32) && countsElements(dividend) && countsElements(divisor) &&
        floorMod(dividend, divisor) == 0) {
      emit.require(isEqual(*a, dividend) && isEqual(*b, divisor), "{} / {} overflows int32",
                   {dividend, divisor});
      a = dividend;
      b = divisor;
    }
    if (!a || !b)
      return {};
    emit.require(isUnequal(*b, 0), "integer division by zero");
    dividend = formula(*a, *b);
  }
  return emit.fromSizes(*dividends, x.element(), x.getType().getShape());
}

/// Whether truncation rounded the quotient up, as it does when the signs differ.
static Tensor roundedUp(Tensor remainder, Tensor y) {
  return (remainder != 0) & ((remainder < 0) != (y < 0));
}

static Tensor floorDivide(Tensor x, Tensor y) {
  if (x.isReal())
    return floor(x / y);
  if (Tensor sizes = applyToSizes(x, y, floorDiv))
    return sizes;
  return x / y - roundedUp(truncateMod(x, y), y).to(x.element());
}

static Tensor floorModulo(Tensor x, Tensor y) {
  if (Tensor sizes = applyToSizes(x, y, floorMod))
    return sizes;
  Tensor remainder = truncateMod(x, y);
  return where(roundedUp(remainder, y), remainder + y, remainder);
}

static Tensor allOnes(Tensor x) { return x.scalar(-1.0); }
static Tensor flooredAllOnes(Tensor x) { return allOnes(x) - (x < 0).to(x.element()); }
static Tensor itself(Tensor x) { return x; }

/// `byZero` is what XLA gives for an integer that is divided by zero.
template <Tensor (*formula)(Tensor, Tensor), Tensor (*byZero)(Tensor)>
static Results lowerDivision(Node &node) {
  Tensor x = node.input(0);
  Tensor y = node.input(1);
  if (!xla::compiles(node) || !isa<IntegerType>(x.element()))
    return formula(x, y);
  // Sizes stay sizes, so that a shape which is computed from them is still known.
  if (std::optional<Shape> divisors = getKnownSizes(y.getValue(), node.emit.sizes);
      divisors && !llvm::is_contained(*divisors, Size(0)))
    return formula(x, y);
  return where(y == 0, byZero(x), formula(x, where(y == 0, 1, y)));
}

static Results lowerPower(Node &node) {
  Tensor x = node.input(0);
  Tensor y = node.input(1);
  if (x.isReal() || isComplex(x))
    return map(Function::Pow, {x, y});
  if (xla::compiles(node))
    return where(y < 0, (x == 1).to(x.element()), map(Function::Pow, {x, max(y, 0)}));
  node.emit.requireAll(y >= 0, "an integer cannot be raised to a negative power");
  return map(Function::Pow, {x, y});
}

template <Function function>
static Results lowerShift(Node &node) {
  return xla::compiles(node) && isa<IntegerType>(node.input(0).element())
             ? xla::shift(function, node.input(0), node.input(1))
             : lowerFunction<function>(node);
}

/// A complex exponential that overflows would give NaN, so it is taken on the side where it is small.
static Tensor logistic(Tensor x) {
  if (!isComplex(x))
    return sigmoid(x);
  Tensor isLeft = realPart(x) < 0;
  Tensor small = exp(where(isLeft, x, -x));
  return where(isLeft, small, 1) / (1 + small);
}

static Tensor relu(Tensor x) { return withRule(Rule::Relu, max(x, 0), x); }
static Tensor relu6(Tensor x) { return withRule(Rule::Relu6, min(max(x, 0), 6), x); }

/// TensorFlow takes the asymptotes where they are within e^2 roundings, which shows in 16 bits.
static Results lowerSoftplus(Node &node) {
  Tensor x = node.input(0);
  if (!isHalf(node.outputType()))
    return withRule(Rule::Softplus, softplus(x), x);
  double limit = (cast<FloatType>(node.outputType()).getFPMantissaWidth() - 1) * std::numbers::ln2 - 2;
  return withRule(Rule::Softplus, where(x > limit, x, where(x < -limit, exp(x), softplus(x))), x);
}

static Results lowerLeakyRelu(Node &node) {
  Tensor x = node.input(0);
  return where(x > 0, x, x * node.real("alpha"));
}

/// Clearing the bits that will not fit leaves nothing to round.
static Tensor truncateFor(Tensor x, FloatType to) {
  if (isComplex(x))
    return makeComplex(truncateFor(realPart(x), to), truncateFor(imaginaryPart(x), to));
  int lostBits =
      static_cast<int>(cast<FloatType>(x.element()).getFPMantissaWidth() - to.getFPMantissaWidth());
  Type bits = IntegerType::get(to.getContext(), x.element().getIntOrFloatBitWidth());
  Tensor cleared = map(Function::Bitcast, {x}, bits) & -std::ldexp(1.0, std::max(lostBits, 0));
  return where(x != x, x, map(Function::Bitcast, {cleared}, x.element()));
}

static Results lowerCast(Node &node) {
  Tensor x = node.input(0);
  Type to = node.outputType();
  if (xla::compiles(node) && x.isReal() && isa<IntegerType>(to) && !to.isInteger(1) && !isString(to))
    return xla::convertSaturating(x, to);
  auto complex = dyn_cast<ComplexType>(to);
  auto real = dyn_cast<FloatType>(complex ? complex.getElementType() : to);
  // TensorFlow rounds to bfloat16 in spite of the attribute, except from float32.
  bool truncates =
      node.flag("Truncate") && real && (to.isBF16() ? x.element().isF32() : x.isReal() || isComplex(x));
  return (truncates ? withRule(Rule::Through, truncateFor(x, real), x) : x).to(to);
}

/// A narrower type adds a last axis, and a wider one takes it away. The parts are in little-endian order.
static Results castBits(Node &node, Tensor x, Type to) {
  if (to.isInteger(1) || x.element().isInteger(1))
    return node.fail("bools cannot be bit-cast");
  unsigned fromBits = x.element().getIntOrFloatBitWidth();
  unsigned toBits = to.getIntOrFloatBitWidth();
  auto getUnsigned = [&](unsigned bits) {
    return node.emit.builder.getIntegerType(bits, /*isSigned=*/false);
  };
  Tensor bits = map(Function::Bitcast, {x}, getUnsigned(fromBits));
  if (fromBits > toBits) {
    Tensor shifts = node.emit.iota(fromBits / toBits).to(bits.element()) * toBits;
    bits = map(Function::Shr, {bits.insertAxis(x.rank()), shifts}).to(getUnsigned(toBits));
  } else if (fromBits < toBits) {
    if (x.rank() == 0)
      return node.fail("a scalar cannot be bit-cast to a wider type");
    bits = bits.withSize(-1, toBits / fromBits, "the last size and the ratio of the widths")
               .to(getUnsigned(toBits));
    Tensor shifts = node.emit.iota(toBits / fromBits).to(bits.element()) * fromBits;
    bits = map(Function::Shl, {bits, shifts}).reduce(Function::Add, x.rank() - 1);
  }
  return map(Function::Bitcast, {bits}, to);
}

/// A complex number is cast as the pair of its parts.
static Results lowerBitcast(Node &node) {
  Tensor x = node.input(0);
  Type to = node.outputType();
  if (getHolder(graph::getElement(node.op->getOperand(0))) ||
      getHolder(graph::getElement(node.op->getResult(0))))
    return node.fail("types of 4 bits, and floats of 8, cannot be bit-cast");
  if (!isComplex(x) && !isa<ComplexType>(to))
    return castBits(node, x, to);
  Shape shape = x.shape();
  int64_t fromBytes = getElementBytes(x.element());
  int64_t toBytes = getElementBytes(to);
  if (fromBytes < toBytes && node.hasRankAtLeast(0, 1))
    node.emit.requireEqual(shape.pop_back_val(), toBytes / fromBytes,
                           "the last size and the ratio of the widths");
  else if (fromBytes > toBytes)
    shape.push_back(fromBytes / toBytes);
  if (isComplex(x))
    x = concat({realPart(x).insertAxis(x.rank()), imaginaryPart(x).insertAxis(x.rank())}, x.rank());
  Type part = isa<ComplexType>(to) ? cast<ComplexType>(to).getElementType() : to;
  if (int64_t ratio = getElementBytes(part) / getElementBytes(x.element());
      ratio > 1 && !node.emit.hasFailed())
    x = x.reshape({floorDiv(x.count(), ratio), ratio});
  Results parts = node.emit.hasFailed() ? Results() : castBits(node, x, part);
  if (parts.empty() || part == to)
    return parts.empty() ? Results() : parts.front().reshape(shape);
  Tensor pairs = parts.front().reshape({product(shape), 2});
  return makeComplex(pairs.slice(1, 0, 1), pairs.slice(1, 1, 1)).reshape(shape);
}

/// Without `incompatible_shape_error`, shapes that do not broadcast give one scalar.
template <Function function>
static Results lowerEquality(Node &node) {
  if (areIncomparable(node))
    return node.emit.scalar(node.outputType(), function == Function::Ne ? 1 : 0);
  return lowerFunction<function>(node);
}

static Results lowerAddN(Node &node) {
  if (node.inputs().empty())
    return node.fail("it needs an input");
  Tensor sum = node.input(0);
  for (size_t index = 1; index < node.inputs().size(); ++index) {
    if (!node.hasRank(index, sum.rank()))
      return {};
    sum = sum + node.input(index).withShape(sum.shape(), "the sizes of the terms");
  }
  return sum;
}

/// The first version does not broadcast, but its condition may be a scalar or choose whole rows.
static Results lowerSelect(Node &node) {
  Tensor condition = node.input(0);
  Tensor first = node.input(1);
  if (!node.hasRank(2, first.rank()))
    return {};
  Tensor second = node.input(2).withShape(first.shape(), "the sizes of the two choices");
  if (condition.rank() == 1 && first.rank() > 1)
    condition =
        condition.withShape(first.size(0), "the numbers of conditions and rows").alongAxis(0, first.rank());
  else if (condition.rank() > 0 && node.hasRank(0, first.rank()))
    condition = condition.withShape(first.shape(), "the sizes of the condition and the choices");
  return where(condition, first, second);
}

static Results lowerClipByValue(Node &node) {
  auto clip = [&](Tensor (*part)(Tensor)) {
    return max(min(part(node.input(0)), part(node.input(2))), part(node.input(1)));
  };
  Tensor real = clip(realPart);
  return isComplex(node.input(0)) ? makeComplex(real, clip(imaginaryPart)) : real;
}

static Results lowerBiasAdd(Node &node) {
  if (!node.hasRankAtLeast(0, 2) || !node.hasRank(1, 1))
    return {};
  Tensor x = node.input(0);
  int64_t axis = node.has("data_format") && node.text("data_format") == "NCHW" ? 1 : x.rank() - 1;
  Size channels =
      node.emit.requireEqual(x.size(axis), node.input(1).size(0), "the numbers of channels and biases");
  return x.withSize(axis, channels, "") + node.input(1).reshape(channels).alongAxis(axis, x.rank());
}

static Results lowerCheckNumerics(Node &node) {
  if (!xla::compiles(node))
    node.emit.requireAll(isFinite(node.input(0)), node.text("message") + ": the tensor has a NaN or an Inf");
  return node.input(0);
}

/// The message has those of its data that are constant text.
static Results lowerAssert(Node &node) {
  std::string message = "assertion failed";
  for (Tensor item : node.inputs().drop_front())
    if (std::optional<StringRef> text = item ? node.program.findText(item) : std::nullopt)
      message += (message.find(':') == std::string::npos ? ": " : " ") + text->str();
  if (!xla::compiles(node) && node.hasRank(0, 0))
    node.emit.requireAll(node.input(0), message);
  return {};
}

/// Rounds to the nearest of 2^bits levels, which are shifted so that one of them is exactly zero.
static Results quantize(Node &node, Tensor low, Tensor high) {
  int64_t bits = node.integer("num_bits");
  if (bits < 2 || bits > 16)
    return node.fail("num_bits must be from 2 to 16");
  double first = node.flag("narrow_range") ? 1 : 0;
  double last = std::ldexp(1.0, static_cast<int>(bits)) - 1;
  Tensor step = (high - low) / (last - first);
  Tensor zero = floor(min(max(first - low / step, first), last) + 0.5);
  Tensor start = (first - zero) * step;
  Tensor clamped = max(min(node.input(0), (last - zero) * step), start);
  Tensor levels = floor((clamped - start) * ((last - first) / (high - low)) + 0.5);
  // For the gradient, an element within the range is itself, and any other is the end that it has passed.
  Tensor x = node.input(0);
  Tensor isEmpty = (low == 0) & (high == 0);
  Tensor unrounded = where(isEmpty, x, where(x < start, low, where(x > (last - zero) * step, high, x)));
  Tensor rounded = scaleLevels(where(isEmpty, 0, levels), where(isEmpty, 1, step), where(isEmpty, 0, start));
  return withRule(Rule::Through, rounded, unrounded);
}

static Results lowerFakeQuantArgs(Node &node) {
  return quantize(node, node.input(0).scalar(node.real("min")), node.input(0).scalar(node.real("max")));
}

static Results lowerFakeQuantVars(Node &node) { return quantize(node, node.input(1), node.input(2)); }

ArrayRef<OpRecord> getElementwiseOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"Abs", lowerFunction<Function::Abs>, Widened | Elementwise | GradientFromInputs},
      {"AccumulateNV2", lowerAddN, Widened | KeepsRank},
      {"Acos", lowerFunction<Function::Acos>, Widened | Elementwise},
      {"Acosh", lowerFunction<Function::Acosh>, Widened | Elementwise},
      {"Add", lowerFunction<Function::Add>, Widened | Elementwise | GradientFromInputs},
      {"AddN", lowerAddN, Widened | KeepsRank},
      {"AddV2", lowerFunction<Function::Add>, Widened | Elementwise | GradientFromInputs},
      {"Asin", lowerFunction<Function::Asin>, Widened | Elementwise},
      {"Asinh", lowerFunction<Function::Asinh>, Widened | Elementwise},
      {"Assert", lowerAssert, Handles | takesRanks(0) | OnlyReads},
      {"Atan", lowerFunction<Function::Atan>, Widened | Elementwise},
      {"Atan2", lowerFunction<Function::Atan2>, Widened | Elementwise},
      {"Atanh", lowerFunction<Function::Atanh>, Widened | Elementwise},
      {"BiasAdd", lowerBiasAdd, Widened | KeepsRank},
      {"BiasAddV1", lowerBiasAdd, Widened | KeepsRank},
      {"Bitcast", lowerBitcast},
      {"BitwiseAnd", lowerFunction<Function::And>, Elementwise},
      {"BitwiseOr", lowerFunction<Function::Or>, Elementwise},
      {"BitwiseXor", lowerFunction<Function::Xor>, Elementwise},
      {"Cast", lowerCast, Elementwise},
      {"Ceil", lowerRounding<Function::Ceil>, Widened | Elementwise | GradientFromInputs},
      {"CheckNumerics", lowerCheckNumerics, Widened | Elementwise},
      {"CheckNumericsV2", lowerCheckNumerics, Widened | Elementwise},
      {"ClipByValue", lowerClipByValue, Widened | KeepsRank},
      {"Cos", lowerFunction<Function::Cos>, Widened | Elementwise | GradientFromInputs},
      {"Cosh", lowerFunction<Function::Cosh>, Widened | Elementwise},
      {"Div", lowerDivision<divide, allOnes>, Widened | Elementwise},
      {"DivNoNan", lowerBinary<divNoNan>, Widened | Elementwise},
      {"Elu", lowerUnary<elu>, Widened | Elementwise | gradientBy("EluGrad")},
      {"Equal", lowerEquality<Function::Eq>, Widened | Elementwise},
      {"Erf", lowerFunction<Function::Erf>, Widened | Elementwise | GradientFromInputs},
      {"Erfc", lowerFunction<Function::Erfc>, Widened | Elementwise},
      {"Exp", lowerFunction<Function::Exp>, Widened | Elementwise | gradientBy("Mul")},
      {"Expm1", lowerFunction<Function::Expm1>, Widened | Elementwise},
      {"FakeQuantWithMinMaxArgs", lowerFakeQuantArgs, Elementwise},
      {"FakeQuantWithMinMaxVars", lowerFakeQuantVars, KeepsRank},
      {"FakeQuantWithMinMaxVarsPerChannel", lowerFakeQuantVars, KeepsRank},
      {"Floor", lowerRounding<Function::Floor>, Widened | Elementwise | GradientFromInputs},
      {"FloorDiv", lowerDivision<floorDivide, flooredAllOnes>, Elementwise},
      {"FloorMod", lowerDivision<floorModulo, itself>, Widened | Elementwise},
      {"Greater", lowerBinary<greater>, Widened | Elementwise},
      {"GreaterEqual", lowerBinary<greaterEqual>, Widened | Elementwise},
      {"Inv", lowerUnary<reciprocal>, Widened | Elementwise | aliasOf("Reciprocal")},
      {"Invert", lowerUnary<invert>, Elementwise},
      {"IsFinite", lowerUnary<isFinite>, Widened | Elementwise},
      {"IsInf", lowerUnary<isInf>, Widened | Elementwise},
      {"IsNan", lowerUnary<isNan>, Widened | Elementwise},
      {"LeakyRelu", lowerLeakyRelu, Widened | Elementwise},
      {"LeftShift", lowerShift<Function::Shl>, Elementwise},
      {"Less", lowerFunction<Function::Lt>, Widened | Elementwise},
      {"LessEqual", lowerFunction<Function::Le>, Widened | Elementwise},
      {"Log", lowerFunction<Function::Log>, Widened | Elementwise | GradientFromInputs},
      {"Log1p", lowerFunction<Function::Log1p>, Widened | Elementwise | GradientFromInputs},
      {"LogicalAnd", lowerFunction<Function::And>, Elementwise},
      {"LogicalNot", lowerUnary<invert>, Elementwise},
      {"LogicalOr", lowerFunction<Function::Or>, Elementwise},
      {"Maximum", lowerFunction<Function::Max>, Widened | Elementwise | GradientFromInputs},
      {"Minimum", lowerFunction<Function::Min>, Widened | Elementwise | GradientFromInputs},
      {"Mod", lowerDivision<truncateMod, itself>, Widened | Elementwise | aliasOf("TruncateMod")},
      {"Mul", lowerFunction<Function::Mul>, Widened | Elementwise | GradientFromInputs},
      {"MulNoNan", lowerBinary<mulNoNan>, Widened | Elementwise},
      {"Neg", lowerFunction<Function::Neg>, Widened | Elementwise | GradientFromInputs},
      {"NotEqual", lowerEquality<Function::Ne>, Widened | Elementwise},
      {"OnesLike", lowerUnary<onesLike>, Elementwise | IgnoresValues},
      {"Pow", lowerPower, Widened | Elementwise},
      {"RealDiv", lowerDivision<divide, allOnes>,
       Widened | Elementwise | GradientFromInputs | aliasOf("Div")},
      {"Reciprocal", lowerUnary<reciprocal>,
       Widened | Elementwise | gradientBy("ReciprocalGrad", /*takesOutputFirst=*/true)},
      {"Relu", lowerUnary<relu>, Widened | Elementwise | gradientBy("ReluGrad")},
      {"Relu6", lowerUnary<relu6>, Widened | Elementwise | gradientBy("Relu6Grad")},
      {"RightShift", lowerShift<Function::Shr>, Elementwise},
      {"Rint", lowerRounding<Function::Round>, Widened | Elementwise | GradientFromInputs | aliasOf("Round")},
      {"Round", lowerRounding<Function::Round>, Widened | Elementwise | GradientFromInputs},
      {"Rsqrt", lowerUnary<rsqrt>,
       Widened | Elementwise | gradientBy("RsqrtGrad", /*takesOutputFirst=*/true)},
      {"Select", lowerSelect, PassesText},
      {"SelectV2", lowerFunction<Function::Select>, Elementwise | PassesText},
      {"Selu", lowerUnary<selu>, Widened | Elementwise | gradientBy("SeluGrad")},
      {"Sigmoid", lowerUnary<logistic>,
       Widened | Elementwise | gradientBy("SigmoidGrad", /*takesOutputFirst=*/true)},
      {"Sign", lowerUnary<direction>, Widened | Elementwise | GradientFromInputs},
      {"Sin", lowerFunction<Function::Sin>, Widened | Elementwise | GradientFromInputs},
      {"Sinh", lowerFunction<Function::Sinh>, Widened | Elementwise},
      {"Softplus", lowerSoftplus, Widened | Elementwise | GradientFromInputs},
      {"Softsign", lowerUnary<softsign>, Widened | Elementwise | GradientFromInputs},
      {"Sqrt", lowerFunction<Function::Sqrt>,
       Widened | Elementwise | gradientBy("SqrtGrad", /*takesOutputFirst=*/true)},
      {"Square", lowerUnary<square>, Widened | Elementwise | GradientFromInputs},
      {"SquaredDifference", lowerBinary<squaredDifference>, Widened | Elementwise},
      {"Sub", lowerFunction<Function::Sub>, Widened | Elementwise | GradientFromInputs},
      {"Tan", lowerFunction<Function::Tan>, Widened | Elementwise},
      {"Tanh", lowerFunction<Function::Tanh>,
       Widened | Elementwise | gradientBy("TanhGrad", /*takesOutputFirst=*/true)},
      {"TruncateDiv", lowerDivision<truncateDiv, allOnes>, Elementwise},
      {"TruncateMod", lowerDivision<truncateMod, itself>, Widened | Elementwise},
      {"Xdivy", lowerBinary<xdivy>, Widened | Elementwise},
      {"Xlog1py", lowerBinary<xlog1py>, Widened | Elementwise},
      {"Xlogy", lowerBinary<xlogy>, Widened | Elementwise},
      {"ZerosLike", lowerUnary<zerosLike>, Elementwise | IgnoresValues | GradientFromInputs},
      {"_HostCast", lowerCast, Elementwise | aliasOf("Cast")},
  };
  return kOps;
}

} // namespace sluice::lower
