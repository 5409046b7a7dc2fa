#include "compiler/lower/ops/nn/Xla.h"

#include "compiler/lower/ops/math/Special.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Functions.h"

#include <numbers>

using namespace mlir;

namespace sluice::lower::xla {

Tensor clampIndices(Tensor indices, Size size) {
  return max(min(indices.toIndex(), indices.getEmitter().integer(size - 1)), 0);
}

Tensor convertSaturating(Tensor x, Type integer) {
  Emitter &emit = x.getEmitter();
  x = isHalf(x.element()) ? x.to(emit.builder.getF32Type()) : x;
  bool isUnsigned = prim::isUnsigned(integer);
  double end = std::ldexp(1.0, static_cast<int>(integer.getIntOrFloatBitWidth()) - (isUnsigned ? 0 : 1));
  Tensor largest = emit.scalar(prim::getIdentity(Function::Min, integer));
  Tensor least = emit.scalar(prim::getIdentity(Function::Max, integer));
  Tensor clamped = where(x >= end, largest, where(x <= (isUnsigned ? 0 : -end), least, x.to(integer)));
  return where(x != x, 0, clamped); // NOLINT(misc-redundant-expression)
}

Tensor shift(Function function, Tensor x, Tensor count) {
  Tensor emptied = function == Function::Shr ? where(x < 0, x.scalar(-1.0), 0) : x.scalar(0.0);
  return where((count >= 0) & (count < x.element().getIntOrFloatBitWidth()), map(function, {x, count}),
               emptied);
}

/// The fraction is a word's high bits, where the plain kernels take the low ones. Only float16 does as those.
Tensor drawUniform(ArrayRef<Tensor> stream, Type element, const Shape &shape) {
  Emitter &emit = stream.front().getEmitter();
  if (element.isF16())
    return emit.call("random_uniform", stream, {{element, shape}}).front();
  Type real = element.isF64() ? element : emit.builder.getF32Type();
  unsigned width = real.getIntOrFloatBitWidth();
  int kept = element.isF64() ? 52 : 23;
  Type word = emit.builder.getIntegerType(width, /*isSigned=*/false);
  Tensor bits = emit.call("random_bits", stream, {{word, shape}}).front();
  Tensor fractions = map(Function::Shr, {bits, width - kept}).to(real) * std::ldexp(1.0, -kept);
  if (!element.isBF16())
    return fractions;
  // Rounding could give 1.
  return map(Function::Bitcast, {map(Function::Bitcast, {fractions}, word) & 0xffff0000}, real).to(element);
}

/// The uniform numbers that a normal one of this type is made from, in a type that kernels compute in.
static Tensor drawWideUniform(ArrayRef<Tensor> stream, Type element, const Shape &shape) {
  Type wide = element.isF64() ? element : stream.front().getEmitter().builder.getF32Type();
  return drawUniform(stream, element.isF16() ? element : wide, shape).to(wide);
}

/// The shape as [outer, axis, inner], around its first axis of even length, or else its first longest.
static Shape findPairedAxis(const Shape &shape) {
  auto around = [&](size_t axis) {
    return Shape{product(ArrayRef(shape).take_front(axis)), shape[axis],
                 product(ArrayRef(shape).drop_front(axis + 1))};
  };
  Shape chosen = shape.empty() ? Shape{1, 1, 1} : around(0);
  auto prefer = [&](Condition isBetter, size_t axis) {
    for (auto [size, other] : llvm::zip_equal(chosen, around(axis)))
      size = select(isBetter, other, size);
  };
  for (size_t axis = 1; axis < shape.size(); ++axis)
    prefer(shape[axis] > chosen[1], axis);
  for (size_t axis : llvm::reverse(llvm::seq(shape.size())))
    prefer(isEqual(floorMod(shape[axis], 2), 0), axis);
  return chosen;
}

/// The Box-Muller transform, of neighbours along one axis.
Tensor drawNormal(ArrayRef<Tensor> stream, Type element, const Shape &shape) {
  Shape parts = findPairedAxis(shape);
  Size pairs = ceilDiv(parts[1], 2);
  Tensor uniform = drawWideUniform(stream, element, {parts[0], pairs, 2, parts[2]});
  Tensor radius = sqrt(-2 * log(max(uniform.slice(2, 0, 1), 1e-7)));
  Tensor angle = 2 * std::numbers::pi * uniform.slice(2, 1, 1);
  return concat({radius * map(Function::Sin, {angle}), radius * map(Function::Cos, {angle})}, 2)
      .reshape({parts[0], 2 * pairs, parts[2]})
      .slice(1, 0, parts[1])
      .reshape(shape)
      .to(element);
}

/// It inverts the distribution function between -2 and 2.
Tensor drawTruncatedNormal(ArrayRef<Tensor> stream, Type element, const Shape &shape) {
  Tensor uniform = drawWideUniform(stream, element, shape).to(Float64Type::get(element.getContext()));
  return (std::numbers::sqrt2 * inverseErf(std::erf(std::numbers::sqrt2) * (2 * uniform - 1))).to(element);
}

} // namespace sluice::lower::xla
