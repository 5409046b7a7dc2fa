#include "compiler/lower/ops/nn/Recurrence.h"

using namespace mlir;

namespace sluice::lower {

/// The values that a loop carries do not list their sizes, so they get those of `models`.
static Tensors withShapesOf(ArrayRef<Tensor> models, ValueRange values) {
  Tensors tensors;
  for (auto [model, value] : llvm::zip_equal(models, values))
    tensors.push_back(model.getEmitter().create<prim::ReshapeOp>(model.element(), model.shape(), value));
  return tensors;
}

Tensors recur(Size count, ArrayRef<Tensor> initial,
              llvm::function_ref<Tensors(Size step, ArrayRef<Tensor> state)> body) {
  Emitter &emit = initial.front().getEmitter();
  if (count == 0 || emit.hasFailed())
    return Tensors(initial);
  if (count == 1)
    return body(0, initial);

  OpBuilder &builder = emit.builder;
  Value limit = emit.sizes.materialize(count);
  SmallVector<Value> operands = {emit.sizes.materialize(0)};
  llvm::append_range(operands, getValues(initial));
  SmallVector<Type> types(ValueRange(operands).getTypes());
  SmallVector<Location> locations(types.size(), emit.location);
  auto loop = scf::WhileOp::create(builder, emit.location, types, operands);
  {
    Emitter::Scope scope(emit, &loop.getBefore().emplaceBlock());
    loop.getBefore().front().addArguments(types, locations);
    ValueRange arguments = loop.getBeforeArguments();
    Value repeats =
        arith::CmpIOp::create(builder, emit.location, arith::CmpIPredicate::slt, arguments[0], limit);
    scf::ConditionOp::create(builder, emit.location, repeats, arguments);
  }
  {
    Emitter::Scope scope(emit, &loop.getAfter().emplaceBlock());
    loop.getAfter().front().addArguments(types, locations);
    ValueRange arguments = loop.getAfterArguments();
    Size step = emit.sizes.wrap(arguments[0]);
    Tensors next = body(step, withShapesOf(initial, arguments.drop_front()));
    SmallVector<Value> yielded = {emit.sizes.materialize(step + 1)};
    for (auto [model, tensor] : llvm::zip_equal(initial, next))
      yielded.push_back(tensor.castTo(model.getType()));
    scf::YieldOp::create(builder, emit.location, yielded);
  }
  return withShapesOf(initial, loop.getResults().drop_front());
}

Tensor readStep(Tensor history, Size step) {
  return history.slice(0, step, 1).reshape(ArrayRef(history.shape()).drop_front());
}

Tensor writeStep(Tensor history, Size step, Tensor value) {
  return history.scatter(std::nullopt, history.getEmitter().integer(step), value);
}

} // namespace sluice::lower
