#include "compiler/prim/builder/Complex.h"

#include "compiler/prim/builder/Emitter.h"

#include <numbers>

using namespace mlir;
using sluice::prim::Function;

namespace sluice {

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

static Tensor getPart(Function part, Tensor z) {
  auto made = z.getValue().getDefiningOp<prim::MapOp>();
  if (made && made.getFunction() == Function::Complex)
    return {z.getEmitter(), made.getInputs()[part == Function::Real ? 0 : 1]};
  return map(part, {z}, cast<ComplexType>(z.element()).getElementType());
}

Tensor realPart(Tensor z) { return isComplex(z) ? getPart(Function::Real, z) : z; }

Tensor imaginaryPart(Tensor z) {
  return isComplex(z) ? getPart(Function::Imag, z) : z.scalar(0.0).broadcastTo(z.shape());
}

Tensor conjugate(Tensor z) { return isComplex(z) ? makeComplex(realPart(z), -imaginaryPart(z)) : z; }

Tensor makeComplex(Operand real, Operand imaginary) {
  Tensor part = real.tensor ? real.tensor : imaginary.tensor;
  // Another type is refused by `map`, and must not get as far as MLIR's own check.
  Type element = part.element().isF64() ? part.element() : part.getEmitter().builder.getF32Type();
  return map(Function::Complex, {real, imaginary}, ComplexType::get(element));
}

Tensor angle(Tensor z) { return map(Function::Atan2, {imaginaryPart(z), realPart(z)}); }

Tensor applyToParts(Tensor z, llvm::function_ref<Tensor(Tensor)> apply) {
  if (!isComplex(z))
    return apply(z);
  Tensor real = apply(realPart(z));
  return makeComplex(real, apply(imaginaryPart(z)));
}

static Tensor apply(Function function, Tensor x) { return map(function, {x}); }

/// A zero sine stays zero, whatever the radius.
static Tensor fromPolar(Tensor radius, Tensor phase) {
  return makeComplex(radius * apply(Function::Cos, phase),
                     where(phase == 0, phase, radius * apply(Function::Sin, phase)));
}

static Tensor widen(Tensor z) { return z.to(ComplexType::get(z.getEmitter().builder.getF64Type())); }

Tensor combineComplex(Function function, Tensor z, llvm::function_ref<Tensor(Function, Tensor)> combine) {
  if (function != Function::Mul)
    return applyToParts(z, [&](Tensor part) { return combine(function, part); });
  Tensor radius = combine(Function::Mul, abs(widen(z)));
  return fromPolar(radius, combine(Function::Add, angle(widen(z)))).to(z.element());
}

/// Scaled, so that the squares neither overflow nor vanish.
static Tensor magnitude(Tensor z) {
  Tensor x = abs(realPart(z));
  Tensor y = abs(imaginaryPart(z));
  Tensor larger = max(x, y);
  Tensor ratio = where(larger == 0, 0, min(x, y) / larger);
  return where((x == kInfinity) | (y == kInfinity), kInfinity, larger * sqrt(1 + ratio * ratio));
}

static Tensor multiply(Tensor a, Tensor b) {
  return makeComplex(realPart(a) * realPart(b) - imaginaryPart(a) * imaginaryPart(b),
                     realPart(a) * imaginaryPart(b) + imaginaryPart(a) * realPart(b));
}

static Tensor divide(Tensor a, Tensor b) {
  Tensor scale = max(abs(realPart(b)), abs(imaginaryPart(b)));
  Tensor c = realPart(b) / scale;
  Tensor d = imaginaryPart(b) / scale;
  Tensor norm = (c * c + d * d) * scale;
  Tensor quotient = applyToParts(multiply(a, makeComplex(c, -d)), [&](Tensor part) { return part / norm; });
  return where(scale == 0, applyToParts(a, [&](Tensor part) { return part / scale; }), quotient);
}

static Tensor withSignOf(Tensor size, Tensor model) {
  return where((model < 0) | (1 / model < 0), -size, size);
}

static Tensor squareRoot(Tensor z) {
  Tensor x = realPart(z);
  Tensor y = imaginaryPart(z);
  Tensor larger = sqrt(0.5 * abs(x) + 0.5 * magnitude(z));
  Tensor smaller = where(larger == 0, 0, 0.5 * abs(y) / larger);
  return makeComplex(where(x >= 0, larger, smaller), withSignOf(where(x >= 0, smaller, larger), y));
}

static Tensor timesI(Tensor z) { return makeComplex(-imaginaryPart(z), realPart(z)); }
static Tensor overI(Tensor z) { return makeComplex(imaginaryPart(z), -realPart(z)); }

/// From square roots that keep the branch cuts right: Kahan, "Branch Cuts for Complex Elementary Functions".
static Tensor invertCircular(Function function, Tensor z) {
  Tensor minus = squareRoot(makeComplex(1 - realPart(z), -imaginaryPart(z)));
  Tensor plus = squareRoot(makeComplex(1 + realPart(z), imaginaryPart(z)));
  Tensor height = apply(Function::Asinh, imaginaryPart(multiply(conjugate(minus), plus)));
  if (function == Function::Acos)
    return makeComplex(2 * map(Function::Atan2, {realPart(minus), realPart(plus)}), -height);
  return makeComplex(map(Function::Atan2, {realPart(z), realPart(multiply(minus, plus))}), height);
}

static Tensor mapUnary(Function function, Tensor z) {
  Tensor x = realPart(z);
  Tensor y = imaginaryPart(z);
  auto cosine = [&] { return apply(Function::Cos, y); };
  auto sine = [&] { return apply(Function::Sin, y); };
  switch (function) {
  case Function::Neg:
    return makeComplex(-x, -y);
  case Function::Abs:
    return magnitude(z);
  case Function::Sqrt:
    return squareRoot(z);
  case Function::Exp:
    return fromPolar(exp(x), y);
  case Function::Expm1: {
    Tensor half = apply(Function::Sin, 0.5 * y);
    return makeComplex(apply(Function::Expm1, x) * cosine() - 2 * half * half, exp(x) * sine());
  }
  case Function::Log:
    return makeComplex(log(magnitude(z)), angle(z));
  case Function::Log1p: {
    Tensor shifted = makeComplex(1 + x, y);
    Tensor nearOne = 0.5 * apply(Function::Log1p, x * (2 + x) + y * y);
    return makeComplex(where(magnitude(z) < 0.5, nearOne, log(magnitude(shifted))), angle(shifted));
  }
  case Function::Sinh:
    return makeComplex(apply(Function::Sinh, x) * cosine(), apply(Function::Cosh, x) * sine());
  case Function::Cosh:
    return makeComplex(apply(Function::Cosh, x) * cosine(), apply(Function::Sinh, x) * sine());
  case Function::Tanh: {
    Tensor slope = apply(Function::Tanh, x);
    Tensor tangent = apply(Function::Tan, y);
    return divide(makeComplex(slope, tangent), makeComplex(1, slope * tangent));
  }
  case Function::Sin:
    return overI(mapUnary(Function::Sinh, timesI(z)));
  case Function::Cos:
    return mapUnary(Function::Cosh, timesI(z));
  case Function::Tan:
    return overI(mapUnary(Function::Tanh, timesI(z)));
  case Function::Asin:
  case Function::Acos:
    return invertCircular(function, z);
  case Function::Asinh:
    return overI(invertCircular(Function::Asin, timesI(z)));
  case Function::Acosh: {
    Tensor arc = invertCircular(Function::Acos, z);
    return makeComplex(abs(imaginaryPart(arc)), withSignOf(realPart(arc), y));
  }
  case Function::Atanh:
    return applyToParts(mapUnary(Function::Log1p, z) - mapUnary(Function::Log1p, -z),
                        [](Tensor part) { return 0.5 * part; });
  case Function::Atan:
    return overI(mapUnary(Function::Atanh, timesI(z)));
  default:
    return {};
  }
}

static Tensor convert(Tensor x, Type to) {
  auto complex = dyn_cast<ComplexType>(to);
  if (!complex)
    return realPart(x).to(to);
  return makeComplex(realPart(x).to(complex.getElementType()), imaginaryPart(x).to(complex.getElementType()));
}

Tensor mapComplex(Function function, Tensor a, Tensor b, Type resultElement) {
  switch (function) {
  case Function::Convert:
    return convert(a, resultElement);
  case Function::Add:
  case Function::Sub:
    return makeComplex(map(function, {realPart(a), realPart(b)}),
                       map(function, {imaginaryPart(a), imaginaryPart(b)}));
  case Function::Mul:
    return multiply(a, b);
  case Function::Div:
    return divide(a, b);
  case Function::Pow: {
    Tensor power = exp(widen(b) * log(widen(a))).to(a.element());
    return where(b == 0, 1, where(a == 0, 0, power));
  }
  case Function::Eq:
    return (realPart(a) == realPart(b)) & (imaginaryPart(a) == imaginaryPart(b));
  case Function::Ne:
    return (realPart(a) != realPart(b)) | (imaginaryPart(a) != imaginaryPart(b));
  default:
    return mapUnary(function, a);
  }
}

} // namespace sluice
