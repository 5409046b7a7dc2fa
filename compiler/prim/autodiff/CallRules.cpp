// The gradients of the runtime's ops on numbers. Their matrices come in a batch, [batch, rows, columns].
#include "compiler/prim/autodiff/Rules.h"
#include "compiler/prim/builder/Complex.h"

using namespace mlir;

namespace sluice::autodiff {

static Tensor callLike(StringRef callee, ArrayRef<Tensor> inputs) {
  Tensor first = inputs.front();
  return first.getEmitter().call(callee, inputs, {{first.element(), first.shape()}}).front();
}

static Tensor adjoint(Tensor matrices) { return conjugate(matrices.swapAxes(1, 2)); }

/// Each element's column, less its row.
static Tensor getOffsets(Tensor matrices) {
  Emitter &emit = matrices.getEmitter();
  return emit.iota(matrices.size(2)) - emit.iota(matrices.size(1)).insertAxis(1);
}

static Tensor keepLower(Tensor matrices) { return where(getOffsets(matrices) <= 0, matrices, 0); }

/// Reversing both axes makes the adjoint of a lower triangle another one.
static Tensor solveAdjoint(Tensor lower, Tensor b) {
  return callLike("solve_lower", {b.reverse(1), adjoint(lower).reverse(1).reverse(2)}).reverse(1);
}

/// The gradient is made symmetric, as TensorFlow's is, although only one triangle is read.
static Tensor pullBackCholesky(Tensor lower, Tensor dy) {
  Tensor middle = keepLower(matmul(adjoint(lower), keepLower(dy)));
  middle = where(getOffsets(middle) == 0, middle * 0.5, middle);
  Tensor half = solveAdjoint(lower, adjoint(solveAdjoint(lower, middle)));
  return (half + adjoint(half)) * 0.5;
}

/// `both` holds L below the diagonal and U from there on. Their product has these `rows` of the input.
static Tensor pullBackLu(Tensor both, Tensor rows, Tensor dy) {
  Emitter &emit = both.getEmitter();
  Tensor offsets = getOffsets(both);
  Tensor lower = where(offsets < 0, both, (offsets == 0).to(both.element()));
  Tensor upperAdjoint = adjoint(where(offsets < 0, 0, both));
  Tensor middle = where(offsets < 0, matmul(adjoint(lower), where(offsets < 0, dy, 0)),
                        matmul(where(offsets < 0, 0, dy), upperAdjoint));
  Tensor permuted = adjoint(solveAdjoint(upperAdjoint, adjoint(solveAdjoint(lower, middle))));
  Tensor places = rows.reshape({both.size(0), both.size(1)}) +
                  (emit.iota(both.size(0)) * emit.integer(both.size(1))).insertAxis(1);
  return both.zeros().reshape({places.count(), both.size(2)}).scatter(std::nullopt, places, permuted);
}

/// A real signal's transform has only the lower frequencies.
static Tensor pullBackTransform(Tensor signal, Tensor dy) {
  Tensor whole = dy.pad(dy.scalar(0.0), Shape(dy.rank(), 0), signal.shape());
  return conjugate(callLike("fourier_transform", conjugate(whole))).to(signal.element());
}

/// In a real signal, each frequency between the lowest and the highest also stands for its mirror image.
static Tensor pullBackInverseTransform(Tensor spectrum, Tensor dy) {
  Emitter &emit = dy.getEmitter();
  Tensor sums = emit.call("fourier_transform", dy, {{spectrum.element(), spectrum.shape()}}).front();
  Tensor weight = 1 / realPart(dy).scalar(dy.size(-1));
  if (!isComplex(dy)) {
    Tensor frequency = emit.iota(spectrum.size(-1));
    weight = where((frequency > 0) & (2 * frequency < emit.integer(dy.size(-1))), 2 * weight, weight);
  }
  return applyToParts(sums, [&](Tensor part) { return part * weight; });
}

Tensor pullBackCall(StringRef callee, unsigned input, ArrayRef<Tensor> inputs, ArrayRef<Tensor> results,
                    Tensor dy) {
  Tensor y = results.front();
  if (callee == "lu")
    return pullBackLu(y, results[1], dy);
  if (callee == "fourier_transform")
    return pullBackTransform(inputs.front(), dy);
  if (callee == "inverse_fourier_transform")
    return pullBackInverseTransform(inputs.front(), dy);
  if (callee == "cholesky")
    return pullBackCholesky(keepLower(y), dy);
  if (callee != "solve_lower")
    return {};
  Tensor db = solveAdjoint(inputs[1], dy);
  return input == 0 ? db : keepLower(-matmul(db, adjoint(y)));
}

} // namespace sluice::autodiff
