#include "dialects/prim/Softmax.h"

#include "dialects/prim/Sizes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace sluice::prim {

static MapOp getMap(Value tensor, Function function) {
  auto map = tensor ? tensor.getDefiningOp<MapOp>() : nullptr;
  return map && map.getFunction() == function ? map : nullptr;
}

Value getRowValues(Value tensor) {
  auto broadcast = tensor.getDefiningOp<BroadcastOp>();
  if (!broadcast || !broadcast.getStretch().empty())
    return {};
  ArrayRef<int64_t> shape = broadcast.getType().getShape();
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    if (shape[axis] != 1 && llvm::is_contained(broadcast.getAxes(), axis) != (axis + 1 < std::ssize(shape)))
      return {};
  return skipReshapes(broadcast.getInput());
}

static bool isRowReduction(Value result, Function function, Value input) {
  auto reduce = result ? skipReshapes(result).getDefiningOp<ReduceOp>() : nullptr;
  return reduce && reduce.getFunction() == function && reduce.getInput() == input &&
         reduce.getAxes() == ArrayRef(getTensorType(input).getRank() - 1);
}

static bool isOne(Value tensor) {
  ConstantOp splat = getSplatSource(tensor);
  return splat && matchPattern(splat.getValue(), m_OneFloat());
}

Value findLogits(Value weights) {
  MapOp scaling = getMap(weights, Function::Mul);
  MapOp powers = scaling ? getMap(scaling.getInputs()[0], Function::Exp) : nullptr;
  MapOp shift = powers ? getMap(powers.getInputs()[0], Function::Sub) : nullptr;
  MapOp inverse = shift ? getMap(getRowValues(scaling.getInputs()[1]), Function::Div) : nullptr;
  if (!inverse || !isOne(inverse.getInputs()[0]) ||
      !isRowReduction(inverse.getInputs()[1], Function::Add, powers))
    return {};
  Value logits = shift.getInputs()[0];
  return isRowReduction(getRowValues(shift.getInputs()[1]), Function::Max, logits) ? logits : Value();
}

} // namespace sluice::prim
