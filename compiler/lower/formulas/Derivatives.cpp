#include "compiler/lower/formulas/Derivatives.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace sluice::lower {

static Tensor withShapeOf(Tensor model, Value value) {
  return model.getEmitter().create<prim::ReshapeOp>(model.element(), model.shape(), value);
}

Tensor watch(Tensor x) {
  return x.getEmitter().create<prim::WatchOp>(x.element(), x.shape(), x.getValue(), /*stops=*/false);
}

Tensors getGradients(ArrayRef<Tensor> ys, ArrayRef<Tensor> dys, ArrayRef<Tensor> xs) {
  Emitter &emit = xs.front().getEmitter();
  SmallVector<Value> sources = getValues(xs);
  auto op = prim::GradientOp::create(emit.builder, emit.location, ValueRange(sources).getTypes(),
                                     getValues(ys), getValues(dys), sources);
  Tensors gradients;
  for (auto [x, dx] : llvm::zip_equal(xs, op.getDxs()))
    gradients.push_back(withShapeOf(x, dx));
  return gradients;
}

Tensors pullBack(ArrayRef<Tensor> xs, ArrayRef<Tensor> dys,
                 llvm::function_ref<Tensors(ArrayRef<Tensor>)> forward) {
  Emitter &emit = xs.front().getEmitter();
  llvm::SaveAndRestore keepsRules(emit.keepsRules, true);
  Tensors watched = llvm::map_to_vector(xs, watch);
  Tensors ys = forward(watched);
  Tensors fitted;
  for (auto [y, dy] : llvm::zip(ys, dys)) {
    if (!emit.hasFailed() && y.rank() != dy.rank())
      (void)emit.fail("the gradient must have rank {0}, but has {1}", y.rank(), dy.rank());
    if (!emit.hasFailed())
      fitted.push_back(dy.withShape(y.shape(), "the sizes of an output and its gradient").to(y.element()));
  }
  return emit.hasFailed() ? Tensors() : getGradients(ArrayRef(ys).take_front(dys.size()), fitted, watched);
}

Tensor takeFirstLargest(Tensor x, int64_t axis) {
  Emitter &emit = x.getEmitter();
  Tensor largest = x.reduce(prim::Function::Max, axis);
  if (!emit.keepsRules || !x.isReal())
    return largest;
  Tensor places = emit.iota(x.size(axis)).alongAxis(axis, x.rank());
  Tensor first = where(x == largest.insertAxis(axis), places, emit.integer(x.size(axis)))
                     .reduce(prim::Function::Min, axis, /*keep=*/true);
  return withRule(prim::Rule::Through, largest,
                  where(places == first, x, 0).reduce(prim::Function::Add, axis));
}

Tensor withSlopes(Tensor y, ArrayRef<Tensor> xs, llvm::function_ref<Tensors()> getSlopes) {
  Emitter &emit = y.getEmitter();
  if (!emit.keepsRules || emit.hasFailed())
    return y;
  auto op = prim::CustomGradientOp::create(emit.builder, emit.location, y.getType(), y.getValue(),
                                           getValues(xs), nullptr);
  {
    Block &formula = op.getFormula().emplaceBlock();
    Emitter::Scope scope(emit, &formula);
    Tensor dy = withShapeOf(y, formula.addArgument(y.getType(), emit.location));
    SmallVector<Value> gradients;
    for (auto [x, slope] : llvm::zip_equal(xs, getSlopes()))
      gradients.push_back((dy * slope).castTo(x.getType()));
    prim::GradientYieldOp::create(emit.builder, emit.location, gradients);
  }
  return withShapeOf(y, op.getResult(0));
}

} // namespace sluice::lower
