#include "compiler/lower/formulas/Algebra.h"

#include "sluice_rt.h"

using namespace mlir;

namespace sluice::lower {

using prim::Function;

static Tensor transposeIf(bool transposes, Tensor x) {
  return transposes ? x.moveAxis(x.rank() - 1, x.rank() - 2) : x;
}

Tensor matmul(Tensor a, bool transposesA, Tensor b, bool transposesB) {
  return matmul(transposeIf(transposesA, a), transposeIf(transposesB, b));
}

/// The size that makes `given` hold the elements of `input`. If `given` has a 0, any size would, and
/// TensorFlow ignores the zeros on both sides.
static Size inferMissingSize(Shape input, Shape given) {
  Size quotient = floorDiv(product(input), product(given));
  if (product(input) != 0 && quotient * product(given) == product(input))
    return quotient;
  Condition hasZero = isEqual(product(given), 0);
  for (Size &size : llvm::concat<Size>(input, given))
    size = select(hasZero && isEqual(size, 0), 1, size);
  return floorDiv(product(input), product(given));
}

Tensor reshapeInferring(Tensor x, Shape shape) {
  Emitter &emit = x.getEmitter();
  Size wildcards = 0;
  Shape given;
  for (Size size : shape) {
    emit.require(size >= -1, "a size must not be negative, but is {}", size);
    // A size that is data, and not some tensor's own, could make the product wrap around to the right number.
    if (!size.getKnown() && !size.isNonNegative())
      emit.require(size <= floorDiv(SLUICE_TOO_MANY_BYTES, product(given)), "the size {} is too large", size);
    wildcards = wildcards + select(isEqual(size, -1), 1, 0);
    given.push_back(select(isEqual(size, -1), 1, size));
  }
  emit.require(wildcards <= 1, "only one size may be -1");
  Size missing = wildcards == 0 ? 0 : inferMissingSize(x.shape(), given);
  for (Size &size : shape)
    size = select(isEqual(size, -1), missing, size);
  emit.require(isEqual(x.count(), product(shape)), "the input has {} elements, but the new shape has {}",
               {x.count(), product(shape)});
  return x.reshape(shape);
}

BatchNormResults batchNorm(Tensor x, ArrayRef<Tensor> parameters, const BatchNormOptions &options) {
  enum : uint8_t { Scale, Offset, Mean, Variance };
  constexpr const char *kWhat = "the numbers of channels and of their parameters";
  Emitter &emit = x.getEmitter();
  int64_t axis = options.channelAxis;
  Size channels = emit.requireEqual(x.size(axis), parameters[Scale].size(0), kWhat);
  x = x.withSize(axis, channels, kWhat);
  auto get = [&](size_t parameter) { return parameters[parameter].withShape(channels, kWhat); };
  auto spread = [&](Tensor parameter) { return parameter.alongAxis(axis, x.rank()); };

  Axes others = getAxisRange(0, x.rank());
  others.erase(others.begin() + axis);
  Size count = product(llvm::map_to_vector(others, [&](int64_t other) { return x.size(other); }));
  Tensor mean =
      options.isTraining ? x.reduce(Function::Add, others) / x.scalar(count) : stopGradient(get(Mean));
  Tensor centred = x - spread(mean);
  Tensor variance = options.isTraining ? (centred * centred).reduce(Function::Add, others) / x.scalar(count)
                                       : stopGradient(get(Variance));
  Tensor y = centred * spread(get(Scale) / sqrt(variance + options.epsilon)) + spread(get(Offset));

  std::array running = {mean, variance};
  if (options.isTraining) {
    // The variance that is handed on is the unbiased one, and both may be blended into running averages.
    running[1] = variance * (x.scalar(count) / x.scalar(maximum(count - 1, 1)));
    for (size_t moment = 0; moment < running.size() && options.blend != 1; ++moment)
      running[moment] = (1 - options.blend) * get(Mean + moment) + options.blend * running[moment];
  }
  // TensorFlow takes an empty batch to have no moments, even if it was given some.
  for (Tensor &moment : running)
    moment = where(emit.integer(count) == 0, NAN, moment);
  // The running averages have no gradient, but a second gradient passes through the moments kept for the
  // first.
  return {y, stopGradient(running[0]), stopGradient(running[1]), mean, variance};
}

} // namespace sluice::lower
