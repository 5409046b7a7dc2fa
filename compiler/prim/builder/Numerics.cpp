#include "compiler/prim/builder/Numerics.h"

#include "compiler/prim/builder/Complex.h"

using namespace mlir;

namespace sluice {

void startCounting(Emitter &emit, int64_t depth) { emit.call("debug_start_loop", emit.integer(depth), {}); }

Size getIteration(Emitter &emit, int64_t depth, bool advances) {
  return emit
      .call(kIterationOp, {emit.integer(depth), emit.integer(advances ? 1 : 0)},
            {{emit.builder.getI64Type(), {}}})
      .front()
      .toSizes()
      .front();
}

static Tensor listIterations(Emitter &emit, ArrayRef<Size> iterations) {
  return emit.fromSizes(iterations, emit.builder.getI64Type(), std::ssize(iterations));
}

static Tensor isFinite(Tensor x) {
  if (isComplex(x))
    return isFinite(realPart(x)) & isFinite(imaginaryPart(x));
  return abs(x) < std::numeric_limits<double>::infinity();
}

/// A kernel looks at the outputs, so the runtime is only called when something is wrong.
void checkNumerics(ArrayRef<Tensor> inputs, ArrayRef<Tensor> outputs, ArrayRef<Size> iterations) {
  for (auto [index, output] : llvm::enumerate(outputs)) {
    if (!output || (!output.isReal() && !isComplex(output)))
      continue;
    Emitter &emit = output.getEmitter();
    Size areFinite = isFinite(output).reduceAll(prim::Function::Min).toSizes().front();
    emit.when(isEqual(areFinite, 0), [&] {
      SmallVector<Tensor> arguments = {listIterations(emit, iterations),
                                       emit.integer(static_cast<int64_t>(index)), output};
      llvm::append_range(arguments, inputs);
      emit.call("debug_numerics", arguments, {});
    });
  }
}

void watchTensor(Tensor name, Tensor value, ArrayRef<Size> iterations) {
  Emitter &emit = value.getEmitter();
  emit.call("debug_watch", {listIterations(emit, iterations), name, value}, {});
}

} // namespace sluice
