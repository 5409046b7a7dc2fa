// The special functions that the runtime computes, with their derivatives.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Derivatives.h"
#include "compiler/lower/ops/math/Special.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "runtime/ops/numeric/SpecialFunctions.h"

#include <numbers>

using namespace mlir;

namespace sluice::lower {

using runtime::SpecialFunction;

/// The arguments are float64 of one shape.
static Tensor callSpecial(SpecialFunction function, ArrayRef<Tensor> arguments) {
  Tensor first = arguments.front();
  Tensors inputs = {first.getEmitter().integer(static_cast<int64_t>(function))};
  llvm::append_range(inputs, arguments);
  return callFor(first.element(), first.shape(), "special_function", inputs);
}

Tensor getGammaSampleSlope(Tensor alpha, Tensor sample) {
  return callSpecial(SpecialFunction::GammaSampleSlope, {alpha, sample});
}

/// The derivative of a function of one argument, whose value is `y`.
static Tensor getSlope(SpecialFunction function, Tensor x, Tensor y) {
  using enum SpecialFunction;
  auto at = [&](SpecialFunction other) { return callSpecial(other, x); };
  auto overX = [&] { return where(x == 0, 0.5, y / x); };
  switch (function) {
  case BesselI0Scaled:
    return at(BesselI1Scaled) - sign(x) * y;
  case BesselI1Scaled:
    return at(BesselI0Scaled) - sign(x) * y - overX();
  case BesselJ0:
    return -at(BesselJ1);
  case BesselJ1:
    return at(BesselJ0) - overX();
  case BesselK0Scaled:
    return y - at(BesselK1Scaled);
  case BesselK1Scaled:
    return y - y / x - at(BesselK0Scaled);
  case BesselY0:
    return -at(BesselY1);
  case BesselY1:
    return at(BesselY0) - y / x;
  case Dawson:
    return 1 - 2 * x * y;
  case ExponentialIntegral:
    return exp(x) / x;
  case Spence:
    return where(x == 1, -1, log(x) / (1 - x));
  default:
    return map(function == FresnelCosine ? Function::Cos : Function::Sin, {std::numbers::pi / 2 * x * x});
  }
}

/// As in TensorFlow, the incomplete beta function has a derivative only by x.
static Tensor evaluateSpecial(SpecialFunction function, ArrayRef<Tensor> arguments) {
  using enum SpecialFunction;
  Tensor a = arguments.front();
  Tensor x = arguments.back();
  Tensor y = callSpecial(function, arguments);
  if (arguments.size() == 1)
    return withSlopes(y, x, [&] { return Tensors{getSlope(function, x, y)}; });
  if (function == LowerGamma || function == UpperGamma)
    return withSlopes(y, arguments, [&] {
      double direction = function == LowerGamma ? 1 : -1;
      return Tensors{direction * callSpecial(LowerGammaSlope, arguments),
                     direction * exp((a - 1) * log(x) - x - logGamma(a))};
    });
  if (function == IncompleteBeta)
    return withSlopes(y, x, [&] {
      Tensor b = arguments[1];
      Tensor powers =
          where(a == 1, 0, (a - 1) * log(x)) + where(b == 1, 0, (b - 1) * map(Function::Log1p, {-x}));
      return Tensors{exp(powers + logGamma(a + b) - logGamma(a) - logGamma(b))};
    });
  return y;
}

/// `growth` undoes the scaling of a Bessel function, by exp(growth |x|).
template <SpecialFunction function, int growth = 0>
static Results lowerSeries(Node &node) {
  if (!node.input(0).isReal())
    return node.fail("it needs real numbers");
  Shape shape;
  for (Tensor input : node.inputs())
    shape = broadcastShapes(node.emit, shape, input.shape());
  Tensors arguments = llvm::map_to_vector(node.inputs(), [&](Tensor input) {
    return input.to(node.emit.builder.getF64Type()).broadcastTo(shape);
  });
  Tensor y = evaluateSpecial(function, arguments);
  return (growth == 0 ? y : y * exp(growth * abs(arguments.front()))).to(node.outputType());
}

ArrayRef<OpRecord> getSeriesOps() {
  using enum Trait;
  using enum SpecialFunction;
  static constexpr StringLiteral kNote = "Computed by the runtime library, in float64";
  static constexpr OpRecord kOps[] = {
      {"BesselI0", lowerSeries<BesselI0Scaled, 1>, Elementwise, kNote},
      {"BesselI0e", lowerSeries<BesselI0Scaled>, Elementwise, kNote},
      {"BesselI1", lowerSeries<BesselI1Scaled, 1>, Elementwise, kNote},
      {"BesselI1e", lowerSeries<BesselI1Scaled>, Elementwise, kNote},
      {"BesselJ0", lowerSeries<BesselJ0>, Elementwise, kNote},
      {"BesselJ1", lowerSeries<BesselJ1>, Elementwise, kNote},
      {"BesselK0", lowerSeries<BesselK0Scaled, -1>, Elementwise, kNote},
      {"BesselK0e", lowerSeries<BesselK0Scaled>, Elementwise, kNote},
      {"BesselK1", lowerSeries<BesselK1Scaled, -1>, Elementwise, kNote},
      {"BesselK1e", lowerSeries<BesselK1Scaled>, Elementwise, kNote},
      {"BesselY0", lowerSeries<BesselY0>, Elementwise, kNote},
      {"BesselY1", lowerSeries<BesselY1>, Elementwise, kNote},
      {"Betainc", lowerSeries<IncompleteBeta>, Elementwise, kNote},
      {"Dawsn", lowerSeries<Dawson>, Elementwise, kNote},
      {"Expint", lowerSeries<ExponentialIntegral>, Elementwise, kNote},
      {"FresnelCos", lowerSeries<FresnelCosine>, Elementwise, kNote},
      {"FresnelSin", lowerSeries<FresnelSine>, Elementwise, kNote},
      {"Igamma", lowerSeries<LowerGamma>, Elementwise, kNote},
      {"Igammac", lowerSeries<UpperGamma>, Elementwise, kNote},
      {"IgammaGradA", lowerSeries<LowerGammaSlope>, Elementwise, kNote},
      {"RandomGammaGrad", lowerSeries<GammaSampleSlope>, Elementwise, kNote},
      {"Spence", lowerSeries<Spence>, Elementwise, kNote},
  };
  return kOps;
}

} // namespace sluice::lower
