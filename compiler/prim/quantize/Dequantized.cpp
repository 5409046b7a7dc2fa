#include "compiler/prim/quantize/Dequantized.h"

#include "dialects/prim/Codes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

static Tensor undoBroadcast(Value spread, Emitter &emitter) {
  Tensor whole = emitter.wrap(spread);
  Shape shape(whole.rank(), 1);
  auto broadcast = spread.getDefiningOp<BroadcastOp>();
  if (!broadcast || !broadcast.getStretch().empty())
    return whole;
  for (int64_t axis : broadcast.getAxes())
    shape[axis] = whole.size(axis);
  return emitter.wrap(broadcast.getInput()).reshape(shape);
}

std::optional<Dequantized> Dequantized::find(Value tensor, Emitter &emitter) {
  MapOp op = findMap(tensor, Function::Dequantize);
  if (!op)
    return std::nullopt;
  return Dequantized{emitter.wrap(op.getInputs()[0]), undoBroadcast(op.getInputs()[1], emitter),
                     undoBroadcast(op.getInputs()[2], emitter)};
}

std::optional<Dequantized> Dequantized::findWeights(Operation *contraction, Emitter &emitter) {
  std::optional<Dequantized> weights = find(contraction->getOperand(1), emitter);
  auto constant = weights ? weights->codes.getValue().getDefiningOp<ConstantOp>() : nullptr;
  auto variesByChannel = [](Tensor parameter) { return parameter.count() == parameter.size(-1); };
  if (!weights || !constant || !hasBytes(constant.getValue()) || !variesByChannel(weights->scales) ||
      !variesByChannel(weights->zeros))
    return std::nullopt;
  return weights;
}

std::optional<double> Dequantized::findZeroCode() const {
  std::optional<double> zero = getSplatReal(zeros.getValue());
  if (!zero || !codes.element().isInteger())
    return std::nullopt;
  double count = std::ldexp(1.0, static_cast<int>(codes.element().getIntOrFloatBitWidth()));
  double least = codes.element().isUnsignedInteger() ? 0 : -count / 2;
  return *zero == std::floor(*zero) && *zero >= least && *zero < least + count ? zero : std::nullopt;
}

Tensor repeatWith(Operation *op, ArrayRef<Tensor> operands, Type element) {
  Emitter &emitter = operands.front().getEmitter();
  Operation *copy = emitter.builder.clone(*op);
  copy->setOperands(0, operands.size(), getValues(operands));
  Value result = copy->getResult(0);
  result.setType(getTensorType(result).clone(element));
  return emitter.fold(copy);
}

OperandRange getMovedOperands(Operation *op) {
  if (auto concat = dyn_cast<ConcatOp>(op))
    return concat.getInputs();
  auto pool = dyn_cast<PoolOp>(op);
  bool moves = isa<ReshapeOp, TransposeOp, SliceOp>(op) || (pool && pool.getFunction() == Function::Max);
  return op->getOperands().take_front(isa<PadOp>(op) ? 2 : static_cast<size_t>(moves));
}

} // namespace sluice
