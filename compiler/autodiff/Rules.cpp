#include "compiler/autodiff/Rules.h"

#include "dialects/prim/Sizes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace sluice::prim;

namespace sluice::autodiff {

static Tensor pullBackUnary(Function function, Tensor x, Tensor y, Tensor dy) {
  switch (function) {
  case Function::Convert:
    return dy.to(x.element());
  case Function::Neg:
    return -dy;
  case Function::Abs:
    return dy * sign(x);
  case Function::Floor:
  case Function::Ceil:
  case Function::Round:
    return x.scalar(0.0).broadcastTo(x.shape());
  case Function::Sqrt:
    return where(dy == 0, 0, 0.5 * dy / y);
  case Function::Exp:
    return dy * y;
  case Function::Expm1:
    return dy * exp(x);
  case Function::Log:
    return dy / x;
  case Function::Log1p:
    return dy / (1 + x);
  case Function::Erf:
    return dy * (2 * std::numbers::inv_sqrtpi) * exp(-x * x);
  case Function::Erfc:
    return dy * (-2 * std::numbers::inv_sqrtpi) * exp(-x * x);
  case Function::Sin:
    return dy * map(Function::Cos, {x});
  case Function::Cos:
    return -dy * map(Function::Sin, {x});
  case Function::Tan:
    return dy * (1 + y * y);
  case Function::Asin:
    return dy / sqrt(1 - x * x);
  case Function::Acos:
    return -dy / sqrt(1 - x * x);
  case Function::Atan:
    return dy / (1 + x * x);
  case Function::Sinh:
    return dy * map(Function::Cosh, {x});
  case Function::Cosh:
    return dy * map(Function::Sinh, {x});
  case Function::Tanh:
    return dy * (1 - y * y);
  case Function::Asinh:
    return dy / map(Function::Cosh, {y});
  case Function::Acosh:
    return dy / map(Function::Sinh, {y});
  case Function::Atanh:
    return dy / (1 - x * x);
  default:
    return {};
  }
}

static Tensor pullBackBinary(Function function, bool isFirst, Tensor a, Tensor b, Tensor y, Tensor dy) {
  switch (function) {
  case Function::Add:
    return dy;
  case Function::Sub:
    return isFirst ? dy : -dy;
  case Function::Mul:
    return dy * (isFirst ? b : a);
  case Function::Div:
    return isFirst ? dy / b : -dy * y / b;
  case Function::Pow:
    return isFirst ? dy * b * map(Function::Pow, {a, b - 1}) : dy * y * where(a > 0, log(a), 0);
  case Function::Atan2:
    return dy * (isFirst ? b : -a) / (a * a + b * b);
  case Function::Max:
  case Function::Min: {
    // A tie goes to the first operand.
    Tensor firstWins = function == Function::Max ? a >= b : a <= b;
    return isFirst ? where(firstWins, dy, 0) : where(firstWins, 0, dy);
  }
  default:
    return {};
  }
}

namespace {
struct Rules {
  Emitter &emit;
  unsigned operand;
  /// The operand, the result and its cotangent.
  Tensor x;
  Tensor y;
  Tensor dy;

  Shape wrapAll(ValueRange sizes) const {
    return llvm::map_to_vector<4>(sizes, [&](Value size) { return emit.sizes.wrap(size); });
  }

  Tensor apply(MapOp op) const {
    Tensor first = emit.wrap(op.getInputs().front());
    if (op.getFunction() == Function::Select)
      return operand == 1 ? where(first, dy, 0) : where(first, 0, dy);
    if (op.getInputs().size() == 1)
      return pullBackUnary(op.getFunction(), x, y, dy);
    return pullBackBinary(op.getFunction(), operand == 0, first, emit.wrap(op.getInputs()[1]), y, dy);
  }

  Tensor apply(ReduceOp op) const {
    Shape kept = x.shape();
    for (int64_t axis : op.getAxes())
      kept[axis] = 1;
    if (op.getFunction() == Function::Add)
      return dy.reshape(kept).broadcastTo(x.shape());
    if (op.getFunction() == Function::Mul)
      return {};
    Tensor winners = (x == y.reshape(kept)).to(x.element());
    return winners / winners.reduce(Function::Add, op.getAxes(), /*keep=*/true) * dy.reshape(kept);
  }

  Tensor apply(MatMulOp op) const {
    Tensor other = emit.wrap(op.getOperand(1 - operand)).moveAxis(y.rank() - 1, y.rank() - 2);
    return operand == 0 ? matmul(dy, other) : matmul(other, dy);
  }

  Tensor apply(ReshapeOp) const { return dy.reshape(x.shape()); }

  Tensor apply(WatchOp) const { return dy; }

  Tensor apply(BroadcastOp op) const {
    Shape source(y.rank(), 1);
    for (auto [axis, size] : llvm::zip_equal(op.getAxes(), x.shape()))
      source[axis] = size;
    return dy.sumTo(source).reshape(x.shape());
  }

  Tensor apply(TransposeOp op) const { return dy.transpose(invertPermutationVector(op.getPermutation())); }

  Tensor apply(SliceOp op) const {
    Tensor part = dy;
    Shape lows = wrapAll(op.getStarts());
    Axes strides(op.getStrides());
    for (int64_t axis = 0; axis < y.rank(); ++axis) {
      if (strides[axis] > 0)
        continue;
      part = part.reverse(axis);
      lows[axis] = lows[axis] + (y.size(axis) - 1) * strides[axis];
      strides[axis] = std::max<int64_t>(-strides[axis], 1);
    }
    return part.pad(dy.scalar(0.0), lows, x.shape(), strides);
  }

  /// Padding the cotangent undoes both the shift and any cropping.
  Tensor apply(PadOp op) const {
    if (operand != 0)
      return {};
    Shape lows = wrapAll(op.getLows());
    Shape spread = x.shape();
    for (auto [low, size, stride] : llvm::zip_equal(lows, spread, op.getStrides())) {
      low = -low;
      size = size * stride;
    }
    return dy.pad(dy.scalar(0.0), lows, spread).slice(Shape(x.rank(), 0), x.shape(), op.getStrides());
  }

  Tensor apply(ConcatOp op) const {
    int64_t axis = op.getAxisAttr().getInt();
    Size start = 0;
    for (Value earlier : op.getInputs().take_front(operand))
      start = start + emit.wrap(earlier).size(axis);
    return dy.slice(axis, start, x.size(axis));
  }

  Tensor apply(GatherOp op) const {
    if (op.getAxis() != 0)
      return {};
    return x.scalar(0.0).broadcastTo(x.shape()).scatter(Function::Add, emit.wrap(op.getIndices()), dy);
  }
};
} // namespace

Tensor pullBack(Operation *op, unsigned operand, Tensor dy) {
  Emitter &emit = dy.getEmitter();
  if (!op->hasTrait<SizedResult>() || !hasExtents(op->getOperand(operand)))
    return {};
  Rules rules{emit, operand, emit.wrap(op->getOperand(operand)), emit.wrap(op->getResult(0)), dy};
  return llvm::TypeSwitch<Operation *, Tensor>(op)
      .Case<MapOp, ReduceOp, MatMulOp, ReshapeOp, WatchOp, BroadcastOp, TransposeOp, SliceOp, PadOp, ConcatOp,
            GatherOp>([&](auto typed) { return rules.apply(typed); })
      .Default(Tensor());
}

} // namespace sluice::autodiff
